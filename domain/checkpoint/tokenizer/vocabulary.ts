import { z } from 'zod';
import { Defect, quoted, understood } from '../defect.js';
import { specialTokensOf, type AddedToken } from './special-tokens.js';
import type { TokenizerFile } from './file.js';
import type { TokenizerFamily } from './rules.js';

export const TOKEN_TYPES = { normal: 1, unknown: 2, control: 3, userDefined: 4, unused: 5, byte: 6 };
export const MAX_VOCABULARY = 2 ** 21;
const BYTE_TOKEN = /^<0x[0-9A-F]{2}>$/;
const SPACES = /^▁+$/;
/** The Gemma 3 models that take only text have this token of the others, and no embedding for it. */
const IMAGE_TOKEN = '<image_soft_token>';

// The entries of the vocabulary and the merges are checked as they are used.
const schema = z.object({
  added_tokens: z.array(z.object({ id: z.number(), content: z.string(), special: z.boolean().optional() })).default([]),
  model: z.object({
    vocab: z.strictObject({}),
    merges: z.tuple([]).optional(),
    unk_token: z.string().nullish(),
  }),
});

export interface Vocabulary {
  /** By id, as llama.cpp spells them. */
  tokens: string[];
  types: number[];
  merges: Iterable<string>;
  unknown: string | undefined;
}

/** Tokens may have the first `size` ids. The ids that they leave free, up to `paddedSize`, get placeholders. */
export function vocabularyOf(
  file: TokenizerFile,
  family: TokenizerFamily,
  size: number,
  paddedSize: number,
): Vocabulary {
  if (size > MAX_VOCABULARY) throw new Defect(`config.json has a vocab_size of ${size}, which is too many to serve.`);
  const { model, added_tokens: added } = understood('tokenizer.json', schema, file.json);
  const hasByteTokens = family.model === 'llama';
  const tokens = new Array<string>(paddedSize).fill('');
  const types = new Array<number>(paddedSize).fill(TOKEN_TYPES.unused);
  const place = (token: string, id: unknown, type: number): void => {
    if (typeof id !== 'number' || id >= size || tokens[id] === undefined) {
      throw new Defect(
        `its tokenizer gives ${quoted(token)} the id ${quoted(id)}, but the model has only ${size} embeddings. ` +
          'Call resize_token_embeddings after adding tokens, and save the model again.',
      );
    }
    if (hasByteTokens && BYTE_TOKEN.test(token)) types[id] = TOKEN_TYPES.byte;
    else types[id] = family.model !== 'gpt2' && token === model.unk_token ? TOKEN_TYPES.unknown : type;
    tokens[id] = family.model === 'bert' && types[id] === TOKEN_TYPES.normal ? markWordStart(token) : token;
  };
  for (const slice of file.vocab)
    for (const token of Object.keys(slice)) place(token, slice[token], TOKEN_TYPES.normal);
  for (const { content, id, special } of added) {
    if (content === IMAGE_TOKEN && id >= size) continue;
    // Gemma's indents. A text gets them by merges, and the engine would write an added token's ▁ into replies.
    if (hasByteTokens && !family.spacePrefix && !special && SPACES.test(content) && tokens[id] === content) continue;
    place(content, id, special ? TOKEN_TYPES.control : TOKEN_TYPES.userDefined);
  }
  for (let id = 0; id < paddedSize; id++) tokens[id] ||= `[PAD${id}]`;

  // llama.cpp aborts on each of these.
  const spellings = new Set(tokens);
  if (spellings.size < paddedSize) throw damaged('one token has two ids');
  if (hasByteTokens && !spellsEveryByte(spellings)) throw damaged('it lacks byte tokens');
  if (family.model === 'bert' && !types.includes(TOKEN_TYPES.unknown)) throw damaged('it lacks an unknown token');
  if (family.model !== 'bert' && !model.merges) throw damaged('it lacks merges');
  const merges = {
    *[Symbol.iterator](): Iterator<string> {
      for (const slice of file.merges) for (const merge of slice) yield mergeOf(merge);
    },
  };
  return { tokens, types, merges, unknown: model.unk_token ?? undefined };
}

export function specialTokensIn(tokens: ArrayLike<unknown>, types: ArrayLike<unknown>): string[] {
  const added: AddedToken[] = [];
  for (let id = 0; id < types.length; id++) {
    const special = types[id] === TOKEN_TYPES.control;
    if (special || types[id] === TOKEN_TYPES.userDefined) added.push({ content: String(tokens[id]), special });
  }
  return specialTokensOf(added);
}

/** An ASCII character may stand for its own byte, as the tab does in Gemma 2. */
function spellsEveryByte(tokens: Set<string>): boolean {
  return Array.from({ length: 256 }).every((_, byte) => {
    const hex = byte.toString(16).toUpperCase().padStart(2, '0');
    return tokens.has(`<0x${hex}>`) || (byte > 0 && byte < 0x80 && tokens.has(String.fromCharCode(byte)));
  });
}

/** WordPiece marks the pieces that continue a word, and llama.cpp those that start one. */
function markWordStart(token: string): string {
  return token.startsWith('##') && token.length > 2 ? token.slice(2) : `▁${token}`;
}

/** Older files write a merge as `"a b"`, newer ones as `["a", "b"]`. */
function mergeOf(merge: unknown): string {
  const joined = Array.isArray(merge) ? merge.join(' ') : merge;
  if (typeof joined !== 'string' || !/^[^ ]+ [^ ]+$/.test(joined)) throw damaged(`${quoted(merge)} is not a merge`);
  return joined;
}

function damaged(what: string): Defect {
  return new Defect(`tokenizer.json is damaged: ${what}. Save the tokenizer again.`);
}
