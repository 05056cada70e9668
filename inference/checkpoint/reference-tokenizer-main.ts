// The process behind `tokenizeAsCheckpoint`: a request on stdin, and its result on stdout.
import { json } from 'node:stream/consumers';
import { runInNewContext } from 'node:vm';
import { Tokenizer } from '@huggingface/tokenizers';
import { messageOf } from '../../domain/support/errors.js';
import type { ReferenceRequest, ReferenceResult } from './reference-tokenizer.js';

/** The package's own declarations do not resolve under Node's module rules. */
type TokenizerClass = new (
  tokenizer: object,
  config: object,
) => { encode(text: string, options: { add_special_tokens: boolean }): { ids: number[] } };

const LIMIT_MS = 120_000;

const request = (await json(process.stdin)) as ReferenceRequest;

type Token = { content: string };

/** Read here on its own, so that a token which the conversion has missed shows. */
function withListedTokens(
  tokenizer: { added_tokens?: Token[] },
  config: { added_tokens_decoder?: Record<string, Token> },
): object {
  const known = tokenizer.added_tokens ?? [];
  const contents = new Set(known.map(({ content }) => content));
  const listed = Object.entries(config.added_tokens_decoder ?? {}).map(([id, token]) => ({ ...token, id: Number(id) }));
  return { ...tokenizer, added_tokens: [...known, ...listed.filter(({ content }) => !contents.has(content))] };
}

function tokenize(): ReferenceResult {
  const parse = (text: string): object => JSON.parse(text.replace(/^\ufeff/, '')) as object;
  const config = parse(request.config);
  const tokenizer = new (Tokenizer as TokenizerClass)(withListedTokens(parse(request.tokenizer), config), config);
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
