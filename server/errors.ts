import type { FastifyReply, FastifyRequest } from 'fastify';
import { errorBody, type ErrorBody } from '../domain/api.js';
import { InvalidInput, messageOf, Outage, Refusal } from '../domain/errors.js';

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

/** For a route's `response` schema. */
export const ERRORS = { '4xx': errorBody, '5xx': errorBody };

/** Every failure leaves in one shape, and only the server's own log sees a stack. */
export function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const [status, body] = describe(error);
  if (status === 500) request.log.error(error);
  if (status === 503) reply.header('retry-after', '1');
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  reply.status(status).send({ error: body });
}

function describe(error: unknown): [status: number, body: ErrorBody['error']] {
  const message = messageOf(error);
  if (error instanceof HttpError) return [error.status, { code: error.code, message }];
  if (error instanceof InvalidInput) return [400, { code: 'invalid_input', message, faults: error.faults }];
  if (error instanceof Refusal) return [422, { code: 'refused', message }];
  if (error instanceof Outage) return [503, { code: 'outage', message }];
  // Fastify's own refusals: a body that is not JSON, is too large, and so on.
  const { statusCode = 500 } = error as { statusCode?: number };
  if (statusCode < 500) {
    const advice = statusCode === 415 ? 'Send the body as JSON, with Content-Type: application/json.' : message;
    return [statusCode, { code: 'invalid_input', message: advice, faults: [{ key: '', message: advice }] }];
  }
  return [500, { code: 'internal', message: `Slipway's server failed: ${message}. Its log has more.` }];
}
