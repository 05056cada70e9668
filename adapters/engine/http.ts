import { createParser } from 'eventsource-parser';
import { z } from 'zod';
import { PromptTooLong } from '../../domain/inference/lengths.js';
import { Refusal, rootMessageOf } from '../../domain/support/errors.js';
import { parseJson } from '../../domain/parsing/json.js';
import type { Answer, Endpoint } from '../runtime/runtime.js';
import { EngineError } from './engine.js';

const failure = z.object({ error: z.object({ message: z.string() }) });

/** As llama.cpp and vLLM put it. A class's `args` can give an engine less than the record says. */
const TOO_LONG = /exceeds the available context size|max(imum)? (context|model) (size|length)/i;

/** The engine's own failure. `said` is its message, uncut. */
export class Rejection extends EngineError {
  constructor(
    readonly status: number,
    readonly said: string,
  ) {
    const how = status === 200 ? 'failed while it answered' : `answered ${status}`;
    super(`the engine ${how}: ${said.trim().slice(0, 300)}`, status === 503);
  }
}

/** For a request that a user wrote: what the engine refuses of it, such as a schema or a token, is the user's to mend. */
export function asRefusal(error: unknown): unknown {
  if (!(error instanceof Rejection) || error.status !== 400) return error;
  const message = `its engine refuses the request: ${error.said.trim().slice(0, 300)}`;
  return TOO_LONG.test(error.said) ? new PromptTooLong(message) : new Refusal(message);
}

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
  const text = await answered(textOf(response), signal);
  const reply = shape.safeParse(parseJson(text));
  if (response.status === 200 && reply.success) return reply.data;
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

/** Null if the engine is there, and does not know the route. */
export async function ifOffered<Reply>(calling: Promise<Reply>): Promise<Reply | null> {
  try {
    return await calling;
  } catch (error) {
    if (error instanceof EngineError && !error.unavailable) return null;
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
  isEnough?: () => boolean,
): Promise<void> {
  const response = await answered(endpoint.fetch(path, { method: 'POST', json, signal }), signal);
  if (response.status !== 200) throw refusal(response.status, await answered(textOf(response), signal));

  const parser = createParser({
    onEvent: ({ data }) => {
      // A failure after the headers comes as an event, inside a 200.
      if (!take(data)) throw refusal(response.status, data);
    },
  });
  const decoder = new TextDecoder();
  // Leaving the loop closes the connection, which is what stops the engine writing.
  const read = async (): Promise<void> => {
    for await (const chunk of response.body) {
      parser.feed(decoder.decode(chunk, { stream: true }));
      if (isEnough?.()) return;
    }
  };
  await answered(read(), signal);
}

export function brokenOff(): EngineError {
  return new EngineError('the reply broke off before its end', true);
}

/** Half of a surrogate pair becomes U+FFFD. Neither engine would take it. */
export function wellFormed(text: string): string {
  return Buffer.from(text).toString();
}

async function textOf({ body }: Answer): Promise<string> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of body) chunks.push(chunk);
  return Buffer.concat(chunks).toString();
}

async function answered<Result>(transfer: Promise<Result>, signal?: AbortSignal): Promise<Result> {
  try {
    return await transfer;
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof EngineError) throw error;
    throw new EngineError(`the engine did not answer (${rootMessageOf(error)})`, true, { cause: error });
  }
}

function refusal(status: number, text: string): EngineError {
  return new Rejection(status, failure.safeParse(parseJson(text)).data?.error.message ?? text);
}
