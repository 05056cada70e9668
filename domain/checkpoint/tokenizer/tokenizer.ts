import { z } from 'zod';
import type { ModelFacts } from '../inspection.js';
import { addedTokensIn, type AddedToken } from './added-tokens.js';
import { Defect, quoted, understood, type JsonObject } from '../defect.js';
import { bool, f32, i32, prefixed, text, texts, u32, type Metadata, type MetadataValue } from '../gguf.js';
import type { TextRules } from './text-rules.js';
import type { TokenizerFile } from './file.js';
import { addsSpace, familyOf, frameOf, type TokenizerFamily } from './rules.js';
import { specialTokensIn, TOKEN_TYPES, vocabularyOf } from './vocabulary.js';

export interface TokenizerFiles {
  config: JsonObject;
  tokenizer: TokenizerFile;
  tokenizerConfig?: JsonObject;
  specialTokensMap?: JsonObject;
  generationConfig?: JsonObject;
  template: Pick<ModelFacts, 'chat_template' | 'named_tokens'>;
}

export interface ConvertedTokenizer {
  metadata: Metadata;
  bos: string | null;
  eos: string | null;
  specialTokens: string[];
  textRules: TextRules | undefined;
}

/** llama.cpp stops at the tokens in these roles too, and at the usual end tokens, which it knows by their text. */
const OTHER_ENDS = ['eot', 'eom', 'fim_pad', 'fim_rep', 'fim_sep'];
const MAX_LISTED = 64;

const namedToken = z.union([z.string(), z.object({ content: z.string() }).transform((token) => token.content)]);
const namesSchema = z.object({
  bos_token: namedToken.nullish(),
  eos_token: namedToken.nullish(),
  unk_token: namedToken.nullish(),
  pad_token: namedToken.nullish(),
});

export interface TokenizerUse {
  /** The embedding's number of rows in the checkpoint. */
  size: number;
  /** The same in the output, to which the vocabulary is padded. */
  paddedSize: number;
  /** Whether the model writes text, or scores it. */
  writes: boolean;
}

export function convertTokenizer(files: TokenizerFiles, use: TokenizerUse): ConvertedTokenizer {
  const family = familyOf(files.tokenizer.json);
  const settings = understood('tokenizer_config.json', namesSchema, files.tokenizerConfig ?? {});
  const fallbackNames = understood('special_tokens_map.json', namesSchema, files.specialTokensMap ?? {});
  const { tokens, types, merges, unknown } = vocabularyOf(files.tokenizer, family, use.size, use.paddedSize);

  const idsFor = (role: 'bos' | 'eos' | 'unk' | 'pad', first?: unknown): number[] => {
    const names = [first, settings[`${role}_token`] ?? fallbackNames[`${role}_token`]];
    const named = names.map((name) => (typeof name === 'string' ? tokens.indexOf(name) : undefined));
    const numbered = [files.generationConfig, files.config].flatMap((config) => config?.[`${role}_token_id`]);
    const ids = [...named, ...numbered];
    return [...new Set(ids.filter((id): id is number => typeof id === 'number' && tokens[id] !== undefined))];
  };
  const { before, after: closing } = frameOf(files.tokenizer.json);
  // A prompt is never finished text, whatever the trainer left in the tokenizer's settings.
  const after = use.writes ? [] : closing;
  // The engine can put one token on either side, and with WordPiece it always does.
  const fits = (side: unknown[]): boolean =>
    side.length === 0 ? family.model !== 'bert' : side.length === 1 && tokens.includes(side[0] as string);
  if (!fits(before) || !fits(after)) {
    throw new Defect(
      `tokenizer.json puts ${quoted(before)} before a text and ${quoted(closing)} after it, which the engine ` +
        'cannot do. Use the tokenizer of the base model.',
    );
  }
  const [bos] = idsFor('bos', before[0]);
  const [eos, ...others] = idsFor('eos', after[0]);
  const isAdded = (id: number): boolean => types[id] === TOKEN_TYPES.control || types[id] === TOKEN_TYPES.userDefined;
  // A number that points at an ordinary word was left over from another vocabulary.
  const ends = others.filter(isAdded);
  if (use.writes && eos === undefined) {
    throw new Defect('it names no end token that is in its vocabulary. Set eos_token in tokenizer_config.json.');
  }
  if (use.writes && ends.length > OTHER_ENDS.length) {
    throw new Defect(
      `it names ${ends.length + 1} end tokens, and the engine stops at ${OTHER_ENDS.length + 1} at most. ` +
        'Shorten eos_token_id in generation_config.json.',
    );
  }
  const { chat_template: chatTemplate } = files.template;
  const spaced = addsSpace(family);

  const ggml: Metadata = {
    model: text(family.model),
    pre: text(family.pre),
    tokens: text(tokens),
    token_type: i32(types),
    merges: family.model === 'gpt2' ? texts(merges) : undefined,
    scores: family.model === 'llama' ? f32(scoresOf(tokens, merges)) : undefined,
    add_space_prefix: spaced === undefined ? undefined : bool(spaced),
    bos_token_id: optionalId(bos ?? eos),
    eos_token_id: optionalId(eos),
    ...Object.fromEntries(OTHER_ENDS.map((role, index) => [`${role}_token_id`, optionalId(ends[index])])),
    // llama.cpp's spelling.
    seperator_token_id: family.model === 'bert' ? optionalId(eos) : undefined,
    unknown_token_id: optionalId(idsFor('unk', unknown)[0]),
    padding_token_id: optionalId(idsFor('pad')[0]),
    add_bos_token: bool(before.length > 0),
    add_eos_token: bool(after.length > 0),
  };
  const metadata: Metadata = {
    ...prefixed('tokenizer.ggml', ggml),
    'tokenizer.chat_template': chatTemplate ? text(chatTemplate) : undefined,
  };
  const bosText = tokens[bos ?? -1] ?? null;
  const eosText = tokens[eos ?? -1] ?? null;
  const textRules = textRulesOf(files.tokenizer.json, family, [bosText, eosText, chatTemplate]);
  return { metadata, bos: bosText, eos: eosText, specialTokens: specialTokensIn(tokens, types), textRules };
}

/** The rules travel with the record, so they list only so many added tokens: first those that occur in `likely`. */
export function textRulesOf(
  tokenizer: JsonObject,
  { normalize, spacePrefix }: Partial<TokenizerFamily>,
  likely: (string | null)[],
): TextRules | undefined {
  const added = addedTokensIn(tokenizer).filter(({ content }) => content);
  const isLikely = ({ content }: AddedToken): boolean => likely.some((text) => text?.includes(content));
  const ranked = [...added.filter(isLikely), ...added.filter((token) => !isLikely(token))];
  const some = (tokens: AddedToken[]): string[] => tokens.slice(0, MAX_LISTED).map(({ content }) => content);
  const lstrip = some(ranked.filter((it) => it.lstrip));
  const rstrip = some(ranked.filter((it) => it.rstrip));
  const { unk_token, max_input_chars_per_word } = tokenizer.model as JsonObject;
  const rules: TextRules = {
    ...(normalize && { normalize }),
    ...(spacePrefix === 'first' && { space_unless: [' ', '▁', ...some(ranked)] }),
    ...(spacePrefix === 'lacking' && { one_space_after: some(ranked) }),
    ...(max_input_chars_per_word === 100 && typeof unk_token === 'string' && { long_word: unk_token }),
    ...(lstrip.length > 0 && { lstrip }),
    ...(rstrip.length > 0 && { rstrip }),
  };
  return Object.keys(rules).length > 0 ? rules : undefined;
}

function optionalId(id: number | undefined): MetadataValue | undefined {
  return id === undefined ? undefined : u32(id);
}

/** SentencePiece joins the pair whose result scores highest, so a token's score follows from its earliest merge. */
function scoresOf(tokens: string[], merges: Iterable<string>): number[] {
  const ranks = new Map<string, number | undefined>(tokens.map((token) => [token, undefined]));
  let count = 0;
  for (const merge of merges) {
    const joined = merge.replace(' ', '');
    ranks.set(joined, ranks.get(joined) ?? count);
    count++;
  }
  return tokens.map((token) => -(ranks.get(token) ?? count));
}
