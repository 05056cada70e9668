import { z } from 'zod';
import { Refusal } from '../../../domain/support/errors.js';
import type { Endpoint } from '../../runtime/runtime.js';
import { call } from '../http.js';

/** One request's way to an engine. */
export interface Line {
  endpoint: Endpoint;
  signal?: AbortSignal;
  tokenize(text: string): Promise<number[]>;
}

const listed = z.object({ data: z.tuple([z.object({ meta: z.object({ n_vocab: z.int() }) })]) });
const detokenized = z.object({ content: z.string() });

/** llama-server would pass over such a token in `logit_bias`. */
export async function refuseUnknownTokens({ endpoint, signal }: Line, tokens: number[], field: string): Promise<void> {
  if (tokens.length === 0) return;
  const size = (await call(endpoint, '/v1/models', undefined, listed, signal)).data[0].meta.n_vocab;
  const unknown = tokens.find((token) => token >= size);
  if (unknown === undefined) return;
  throw new Refusal(
    `${field} has the token ${unknown}, and the model has only ${size}. Use the model's own tokenizer.`,
  );
}

export async function detokenize(line: Line, tokens: number[]): Promise<string> {
  await refuseUnknownTokens(line, tokens, 'prompt');
  return (await call(line.endpoint, '/detokenize', { tokens }, detokenized, line.signal)).content;
}
