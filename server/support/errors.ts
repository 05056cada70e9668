import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { log } from '../../adapters/log.js';
import { errorBody, type ErrorBody } from '../../domain/submission/api.js';
import {
  codeOf,
  Forbidden,
  InvalidInput,
  isDiskFull,
  messageOf,
  Outage,
  Refusal,
  rootMessageOf,
  TooManyPending,
} from '../../domain/support/errors.js';
import { PromptTooLong } from '../../domain/inference/lengths.js';
import { MIB } from '../../domain/parsing/limits.js';
import { GatewayError, OverRate, type GatewayCode } from '../../inference/gateway/errors.js';

export class HttpError extends Error {
  override readonly name = 'HttpError';

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** For the `catch` of a call to Temporal. */
export function temporalDidNot(what: string): (error: unknown) => never {
  return (error) => {
    throw new HttpError(503, 'temporal_unavailable', `Temporal did not ${what}: ${rootMessageOf(error)}`);
  };
}

/** For a route's `response` schema. */
export const ERRORS = { '4xx': errorBody, '5xx': errorBody };

const ADVICE: Record<number, string> = {
  414: 'An id or name in the path is too long: the limit is 100 characters.',
  415: 'Send the body as JSON, with Content-Type: application/json.',
};

const DISK_FULL =
  "Slipway's disk is full, so nothing was done. Deployed models still answer. Free some space, and try again.";

const STATUSES: Record<GatewayCode, number> = {
  not_found: 404,
  not_deployed: 409,
  queue_full: 429,
  client_left: 499,
  engine_error: 502,
  model_unavailable: 503,
  timeout: 504,
};

export function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const { status, body } = errorAnswer(error, request);
  if (status === 429 || status === 503)
    reply.header('retry-after', String(error instanceof OverRate ? error.retryAfterSeconds : 1));
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  // OpenAI's clients would otherwise ask twice more.
  if (status === 409) reply.header('x-should-retry', 'false');
  reply.status(status).send(body);
}

const UNREADABLE: Record<string, [status: number, message: string]> = {
  HPE_HEADER_OVERFLOW: [431, 'The address and headers are too large: the limit is 16 KiB in all.'],
  ERR_HTTP_REQUEST_TIMEOUT: [
    408,
    'The request was too slow: its headers have a minute to arrive, and its body an hour.',
  ],
};

/** For what Node refuses before there is a request to reply to. */
export function refuseUnreadable(error: Error, socket: Socket): void {
  const [status, message] = UNREADABLE[codeOf(error) ?? ''] ?? [400, 'The request is not plain HTTP.'];
  const body = JSON.stringify({ error: { code: 'invalid_input', message, faults: [{ key: '', message }] } });
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nContent-Type: application/json\r\nConnection: close`;
  if (socket.writable) socket.write(`${head}\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
  socket.destroy();
}

/** Every failure leaves in one shape, with OpenAI's fields added on its routes. Only the server's own log sees a stack. */
export function errorAnswer(error: unknown, request: FastifyRequest): { status: number; body: ErrorBody } {
  const [status, said] = describe(error, request);
  if (status >= 500) logFailure(error, request, status);
  if (!request.url.startsWith('/v1/')) return { status, body: { error: said } };

  const type = status >= 500 ? 'server_error' : status === 429 ? 'rate_limit_error' : 'invalid_request_error';
  const codes: Record<string, string> = { not_found: 'model_not_found', unauthorized: 'invalid_api_key' };
  const code = error instanceof PromptTooLong ? 'context_length_exceeded' : (codes[said.code] ?? said.code);
  const theirs = { type, code, param: said.faults?.[0]?.key || (said.code === 'not_found' ? 'model' : null) };
  return { status: status === 422 ? 400 : status, body: { error: { ...said, ...theirs } } };
}

/** It names the route and not the address, whose query may hold a secret. */
function logFailure(error: unknown, { method, routeOptions, params }: FastifyRequest, status: number): void {
  const route = routeOptions.url;
  const named = /^\/(api\/submissions|models)\/:id/.test(route ?? '') ? (params as { id: string }).id : undefined;
  const submission_id = (error instanceof GatewayError ? error.submissionId : undefined) ?? named;
  const fields = { submission_id, method, route, http_status: status };
  if (status === 500) log.error({ ...fields, err: error }, messageOf(error));
  else log.warn(fields, messageOf(error));
}

function describe(error: unknown, request: FastifyRequest): [status: number, body: ErrorBody['error']] {
  const message = messageOf(error);
  if (error instanceof HttpError) return [error.status, { code: error.code, message }];
  if (error instanceof GatewayError) return [STATUSES[error.code], { code: error.code, message }];
  if (error instanceof InvalidInput) return [400, { code: 'invalid_input', message, faults: error.faults }];
  if (error instanceof Forbidden) return [403, { code: 'forbidden', message }];
  if (error instanceof OverRate) return [429, { code: 'rate_limit_exceeded', message }];
  if (error instanceof TooManyPending) return [429, { code: 'too_many_pending', message }];
  if (error instanceof Refusal) return [422, { code: 'refused', message }];
  if (error instanceof Outage) return [503, { code: 'outage', message }];
  if (isDiskFull(error)) return [507, { code: 'disk_full', message: DISK_FULL }];
  // Fastify's own refusals: a body that is not JSON, is too large, and so on.
  const { statusCode = 500 } = error as { statusCode?: number };
  if (statusCode < 500) {
    const advice =
      statusCode === 413
        ? `The body is too large: the limit is ${request.routeOptions.bodyLimit / MIB} MiB.`
        : (ADVICE[statusCode] ?? message);
    return [statusCode, { code: 'invalid_input', message: advice, faults: [{ key: '', message: advice }] }];
  }
  return [500, { code: 'internal', message: `Slipway's server failed: ${message}. Its log has more.` }];
}
