import { z } from 'zod';
import { Defect, isJsonObject, quoted, understood, type JsonObject } from './defect.js';
import { bool, f32, i32, text, u32, type Metadata, type MetadataValue } from './gguf.js';
import { familyOf, prependsToken } from './tokenizer-rules.js';

export interface TokenizerFiles {
  config: JsonObject;
  tokenizer: JsonObject;
  tokenizerConfig?: JsonObject;
  specialTokensMap?: JsonObject;
  generationConfig?: JsonObject;
  /** chat_template.jinja */
  chatTemplate?: string;
}

export interface ConvertedTokenizer {
  metadata: Metadata;
  chatTemplate: string | null;
  bos: string | null;
  eos: string;
}

const TOKEN_TYPES = { normal: 1, unknown: 2, control: 3, userDefined: 4, unused: 5, byte: 6 };
const MAX_VOCABULARY = 2 ** 21;
const BYTE_TOKEN = /^<0x[0-9A-F]{2}>$/;

// The vocabulary and the merges are too long to copy through a schema, and are checked as they are used.
const tokenizerSchema = z.object({
  added_tokens: z.array(z.object({ id: z.number(), content: z.string(), special: z.boolean().optional() })).default([]),
  model: z.object({
    vocab: z.custom<JsonObject>(isJsonObject),
    merges: z.custom<unknown[]>(Array.isArray),
    unk_token: z.string().nullish(),
  }),
});

const namedToken = z.union([z.string(), z.object({ content: z.string() }).transform((token) => token.content)]);
const namesSchema = z.object({
  bos_token: namedToken.nullish(),
  eos_token: namedToken.nullish(),
  unk_token: namedToken.nullish(),
  pad_token: namedToken.nullish(),
});
const settingsSchema = namesSchema.extend({
  add_bos_token: z.boolean().nullish(),
  chat_template: z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).nullish(),
});

/** `size` is the embedding's number of rows, to which the vocabulary is padded. */
export function convertTokenizer(files: TokenizerFiles, size: number): ConvertedTokenizer {
  const family = familyOf(files.tokenizer);
  const tokenizer = understood('tokenizer.json', tokenizerSchema, files.tokenizer);
  const settings = understood('tokenizer_config.json', settingsSchema, files.tokenizerConfig ?? {});
  const fallbackNames = understood('special_tokens_map.json', namesSchema, files.specialTokensMap ?? {});
  const { tokens, types } = vocabularyOf(tokenizer, size, family.model === 'llama');
  const merges = tokenizer.model.merges.map(mergeOf);

  const idsFor = (role: 'bos' | 'eos' | 'unk' | 'pad'): number[] => {
    const name = settings[`${role}_token`] ?? fallbackNames[`${role}_token`];
    const numbered = [files.generationConfig, files.config].flatMap((config) => config?.[`${role}_token_id`]);
    const ids = [name ? tokens.indexOf(name) : undefined, ...numbered];
    return [...new Set(ids.filter((id): id is number => typeof id === 'number' && tokens[id] !== undefined))];
  };
  const [bos] = idsFor('bos');
  // llama.cpp stops at these three, and at the usual end tokens, which it knows by their text.
  const [eos, ...others] = idsFor('eos');
  const [eot, eom] = others.filter((id) => types[id] === TOKEN_TYPES.control);
  if (eos === undefined) {
    throw new Defect('it names no end token that is in its vocabulary. Set eos_token in tokenizer_config.json.');
  }
  const templates = files.chatTemplate ?? settings.chat_template;
  const chatTemplate = Array.isArray(templates)
    ? templates.find(({ name }) => name === 'default')?.template
    : templates;

  const metadata: Metadata = {
    'tokenizer.ggml.model': text(family.model),
    'tokenizer.ggml.pre': text(family.pre),
    'tokenizer.ggml.tokens': text(tokens),
    'tokenizer.ggml.token_type': i32(types),
    'tokenizer.ggml.merges': family.model === 'gpt2' ? text(merges) : undefined,
    'tokenizer.ggml.scores': family.model === 'llama' ? f32(scoresOf(tokens, merges)) : undefined,
    'tokenizer.ggml.add_space_prefix': family.model === 'llama' ? bool(family.spacePrefix) : undefined,
    'tokenizer.ggml.bos_token_id': u32(bos ?? eos),
    'tokenizer.ggml.eos_token_id': u32(eos),
    'tokenizer.ggml.eot_token_id': optionalId(eot),
    'tokenizer.ggml.eom_token_id': optionalId(eom),
    'tokenizer.ggml.unknown_token_id': optionalId(idsFor('unk')[0]),
    'tokenizer.ggml.padding_token_id': optionalId(idsFor('pad')[0]),
    'tokenizer.ggml.add_bos_token': bool(
      bos !== undefined && (settings.add_bos_token ?? prependsToken(files.tokenizer)),
    ),
    // A prompt is never finished text, whatever the trainer left in the tokenizer's settings.
    'tokenizer.ggml.add_eos_token': bool(false),
    'tokenizer.chat_template': chatTemplate ? text(chatTemplate) : undefined,
  };
  return { metadata, chatTemplate: chatTemplate || null, bos: tokens[bos ?? -1] ?? null, eos: tokens[eos]! };
}

function optionalId(id: number | undefined): MetadataValue | undefined {
  return id === undefined ? undefined : u32(id);
}

function vocabularyOf(
  { model, added_tokens: added }: z.infer<typeof tokenizerSchema>,
  size: number,
  hasByteTokens: boolean,
): { tokens: string[]; types: number[] } {
  if (size > MAX_VOCABULARY) throw new Defect(`config.json has a vocab_size of ${size}, which is too many to serve.`);
  const tokens = Array.from({ length: size }, (_, id) => `[PAD${id}]`);
  const types = new Array<number>(size).fill(TOKEN_TYPES.unused);
  const place = (token: string, id: unknown, type: number): void => {
    if (typeof id !== 'number' || tokens[id] === undefined) {
      throw new Defect(
        `tokenizer.json gives ${quoted(token)} the id ${quoted(id)}, but the model has only ${size} embeddings. ` +
          'Call resize_token_embeddings after adding tokens, and save the model again.',
      );
    }
    tokens[id] = token;
    if (hasByteTokens && BYTE_TOKEN.test(token)) types[id] = TOKEN_TYPES.byte;
    else types[id] = hasByteTokens && token === model.unk_token ? TOKEN_TYPES.unknown : type;
  };
  for (const token of Object.keys(model.vocab)) place(token, model.vocab[token], TOKEN_TYPES.normal);
  for (const { content, id, special } of added)
    place(content, id, special ? TOKEN_TYPES.control : TOKEN_TYPES.userDefined);

  // llama.cpp aborts on either.
  if (new Set(tokens).size < size) throw damaged('one token has two ids');
  if (hasByteTokens && types.filter((type) => type === TOKEN_TYPES.byte).length < 256)
    throw damaged('it lacks byte tokens');
  return { tokens, types };
}

/** Older files write a merge as `"a b"`, newer ones as `["a", "b"]`. */
function mergeOf(merge: unknown): string {
  const joined = Array.isArray(merge) ? merge.join(' ') : merge;
  if (typeof joined !== 'string' || !/^[^ ]+ [^ ]+$/.test(joined)) throw damaged(`${quoted(merge)} is not a merge`);
  return joined;
}

/** SentencePiece joins the pair whose result scores highest, so a token's score follows from its earliest merge. */
function scoresOf(tokens: string[], merges: string[]): number[] {
  const ranks = new Map<string, number>();
  for (let rank = merges.length - 1; rank >= 0; rank--) ranks.set(merges[rank]!.replace(' ', ''), rank);
  return tokens.map((token) => -(ranks.get(token) ?? merges.length));
}

function damaged(what: string): Defect {
  return new Defect(`tokenizer.json is damaged: ${what}. Save the tokenizer again.`);
}
