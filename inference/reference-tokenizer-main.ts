// The process behind `tokenizeAsCheckpoint`: a request on stdin, and its result on stdout.
import { json } from 'node:stream/consumers';
import { runInNewContext } from 'node:vm';
import { Tokenizer } from '@huggingface/tokenizers';
import { messageOf } from '../domain/errors.js';
import type { ReferenceRequest, ReferenceResult } from './reference-tokenizer.js';

/** The package's own declarations do not resolve under Node's module rules. */
type TokenizerClass = new (
  tokenizer: object,
  config: object,
) => { encode(text: string, options: { add_special_tokens: boolean }): { ids: number[] } };

const LIMIT_MS = 120_000;

const request = (await json(process.stdin)) as ReferenceRequest;

function tokenize(): ReferenceResult {
  const parse = (text: string): object => JSON.parse(text.replace(/^\ufeff/, '')) as object;
  const tokenizer = new (Tokenizer as TokenizerClass)(parse(request.tokenizer), parse(request.config));
  const encodings = request.probes.map(({ text, special }) => tokenizer.encode(text, { add_special_tokens: special }));
  return { ids: encodings.map(({ ids }) => ids) };
}

let result: ReferenceResult;
try {
  // Only this timeout stops a runaway pattern, also when the worker has died and cannot.
  result = runInNewContext('tokenize()', { tokenize }, { timeout: LIMIT_MS }) as ReferenceResult;
} catch (error) {
  result = { error: messageOf(error) };
}
process.stdout.write(JSON.stringify(result));
