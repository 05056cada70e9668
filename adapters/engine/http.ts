import { createParser } from 'eventsource-parser';
import { z } from 'zod';
import { rootMessageOf } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import type { Endpoint } from '../runtime/runtime.js';
import { EngineError } from './engine.js';

const failure = z.object({ error: z.object({ message: z.string() }) });

/** A GET, or with `json` a POST. */
export async function call<Reply>(
  endpoint: Endpoint,
  path: string,
  json: unknown,
  shape: z.ZodType<Reply>,
  signal?: AbortSignal,
): Promise<Reply> {
  const method = json === undefined ? 'GET' : 'POST';
  const response = await answered(endpoint.fetch(path, { method, json, signal }), signal);
  const text = await answered(response.text(), signal);
  const reply = shape.safeParse(parseJson(text));
  if (response.ok && reply.success) return reply.data;
  throw refusal(response.status, text);
}

export async function succeeds(calling: Promise<unknown>): Promise<boolean> {
  try {
    await calling;
    return true;
  } catch (error) {
    if (error instanceof EngineError) return false;
    throw error;
  }
}

/** Posts `json` for server-sent events. `take` returns false for an event that it cannot read, which fails the call. */
export async function stream(
  endpoint: Endpoint,
  path: string,
  json: object,
  take: (data: string) => boolean,
  signal?: AbortSignal,
): Promise<void> {
  const response = await answered(endpoint.fetch(path, { method: 'POST', json, signal }), signal);
  if (!response.ok || !response.body) throw refusal(response.status, await answered(response.text(), signal));

  const parser = createParser({
    onEvent: ({ data }) => {
      // A failure after the headers comes as an event, inside a 200.
      if (!take(data)) throw refusal(response.status, data);
    },
  });
  const reader = (response.body as ReadableStream<Uint8Array>).getReader();
  const decoder = new TextDecoder();
  try {
    for (;;) {
      const { done, value } = await answered(reader.read(), signal);
      if (done) break;
      parser.feed(decoder.decode(value, { stream: true }));
    }
  } catch (error) {
    // Closing the connection is what stops the engine writing.
    await reader.cancel().catch(() => undefined);
    throw error;
  }
}

export function brokenOff(): EngineError {
  return new EngineError('the reply broke off before its end', true);
}

/** Half of a surrogate pair becomes U+FFFD. Neither engine would take it. */
export function wellFormed(text: string): string {
  return Buffer.from(text).toString();
}

async function answered<Result>(transfer: Promise<Result>, signal?: AbortSignal): Promise<Result> {
  try {
    return await transfer;
  } catch (error) {
    signal?.throwIfAborted();
    throw new EngineError(`the engine did not answer (${rootMessageOf(error)})`, true, { cause: error });
  }
}

function refusal(status: number, text: string): EngineError {
  const said = failure.safeParse(parseJson(text)).data?.error.message ?? text;
  return new EngineError(`the engine answered ${status}: ${said.slice(0, 300)}`, status === 503);
}
