import { z } from 'zod';
import { ADDED_TOKENS_FILE } from './added-tokens.js';
import { Defect, quoted, refuseLfsPointer, understood, type JsonObject } from '../defect.js';
import { VOCAB_FILE } from '../file-names.js';
import { MAX_VOCABULARY } from './vocabulary.js';

export interface WordPieceFiles {
  vocab: Uint8Array;
  config: JsonObject;
  tokenizerConfig?: JsonObject;
  specialTokensMap?: JsonObject;
  addedTokens?: JsonObject;
}

const USUAL_NAMES = { unk: '[UNK]', cls: '[CLS]', sep: '[SEP]', pad: '[PAD]', mask: '[MASK]' };
type Role = keyof typeof USUAL_NAMES;

const addedToken = z.object({
  content: z.string().min(1),
  single_word: z.boolean().default(false),
  lstrip: z.boolean().default(false),
  rstrip: z.boolean().default(false),
  normalized: z.boolean().optional(),
  special: z.boolean().default(false),
});
type AddedToken = z.output<typeof addedToken> & { id: number };

const name = z.union([z.string(), addedToken.transform(({ content }) => content)]);
const namesSchema = z.object({
  unk_token: name.nullish(),
  cls_token: name.nullish(),
  sep_token: name.nullish(),
  pad_token: name.nullish(),
  mask_token: name.nullish(),
  additional_special_tokens: z.array(name).nullish(),
});
/** Other classes have a vocab.txt too, and split text in other ways. */
const classSchema = z.object({ tokenizer_class: z.enum(['BertTokenizer', 'BertTokenizerFast']).nullish() });
const settingsSchema = namesSchema.extend({
  ...classSchema.shape,
  do_lower_case: z.boolean().default(true),
  strip_accents: z.boolean().nullish(),
  // The engine's WordPiece knows only the defaults of these three.
  tokenize_chinese_chars: z.literal(true).optional(),
  do_basic_tokenize: z.literal(true).optional(),
  never_split: z.tuple([]).nullish(),
  added_tokens_decoder: z.record(z.string().regex(/^\d+$/), addedToken).optional(),
});

/** The `tokenizer.json` that transformers makes for a BERT checkpoint which was saved without one. */
export function wordPieceTokenizer(files: WordPieceFiles): Uint8Array {
  const settings = understood('tokenizer_config.json', settingsSchema, files.tokenizerConfig ?? {});
  if (!settings.tokenizer_class) understood('config.json', classSchema, files.config);
  if (!settings.do_lower_case || settings.strip_accents === false) {
    throw new Defect(
      'tokenizer_config.json keeps capitals or accents, which llama.cpp always strips from WordPiece text, ' +
        'so the model would see the wrong tokens. Submit an uncased model.',
    );
  }
  const vocab = idsOf(files.vocab);
  // Settings that list the added tokens replace the two older files.
  const listed = settings.added_tokens_decoder;
  const older = understood('special_tokens_map.json', namesSchema, (!listed && files.specialTokensMap) || {});
  const nameOf = (role: Role): string => older[`${role}_token`] ?? settings[`${role}_token`] ?? USUAL_NAMES[role];

  const added = new Map(addedTokensOf(listed, files.addedTokens).map((token) => [token.content, token]));
  const extras = [settings, older].flatMap((names) => names.additional_special_tokens ?? []);
  for (const content of [...(Object.keys(USUAL_NAMES) as Role[]).map(nameOf), ...extras]) {
    const id = added.get(content)?.id ?? vocab.get(content);
    if (id === undefined) {
      throw new Defect(`${VOCAB_FILE} lacks the special token ${quoted(content)}. Save the tokenizer again.`);
    }
    added.set(content, { ...(added.get(content) ?? addedToken.parse({ content })), id, special: true });
  }

  const json = {
    version: '1.0',
    truncation: null,
    padding: null,
    added_tokens: [...added.values()]
      .map((token) => ({ ...token, normalized: token.normalized ?? !token.special }))
      .sort((a, b) => a.id - b.id),
    normalizer: {
      type: 'BertNormalizer',
      clean_text: true,
      handle_chinese_chars: true,
      strip_accents: null,
      lowercase: true,
    },
    pre_tokenizer: { type: 'BertPreTokenizer' },
    post_processor: framing(added.get(nameOf('cls'))!, added.get(nameOf('sep'))!),
    decoder: { type: 'WordPiece', prefix: '##', cleanup: true },
    model: {
      type: 'WordPiece',
      unk_token: nameOf('unk'),
      continuing_subword_prefix: '##',
      max_input_chars_per_word: 100,
      vocab: Object.fromEntries(vocab),
    },
  };
  return new TextEncoder().encode(JSON.stringify(json));
}

/** A token's id is its line. Of two equal lines, the later counts. */
function idsOf(bytes: Uint8Array): Map<string, number> {
  refuseLfsPointer(VOCAB_FILE, bytes);
  const lines = textOf(bytes).split(/\r\n?|\n/, MAX_VOCABULARY + 2);
  if (lines.at(-1) === '') lines.pop();
  if (lines.length > MAX_VOCABULARY) {
    throw new Defect(`${VOCAB_FILE} has over ${MAX_VOCABULARY} lines, which is too many to serve.`);
  }
  return new Map(lines.map((token, id) => [token, id]));
}

function textOf(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Defect(`${VOCAB_FILE} is not UTF-8 text. Save or download the checkpoint again.`);
  }
}

function addedTokensOf(
  listed: Record<string, z.output<typeof addedToken>> | undefined,
  older: JsonObject = {},
): AddedToken[] {
  if (listed) return Object.entries(listed).map(([id, token]) => ({ id: Number(id), ...token }));
  const ids = understood(ADDED_TOKENS_FILE, z.record(z.string().min(1), z.int().min(0)), older);
  return Object.entries(ids).map(([content, id]) => ({ id, ...addedToken.parse({ content }) }));
}

/** `[CLS] A [SEP]`, and for a pair `B [SEP]` after it, as the second segment. */
function framing(cls: AddedToken, sep: AddedToken): JsonObject {
  const special = ({ content }: AddedToken, type_id: number): object => ({ SpecialToken: { id: content, type_id } });
  const single = [special(cls, 0), { Sequence: { id: 'A', type_id: 0 } }, special(sep, 0)];
  return {
    type: 'TemplateProcessing',
    single,
    pair: [...single, { Sequence: { id: 'B', type_id: 1 } }, special(sep, 1)],
    special_tokens: Object.fromEntries(
      [cls, sep].map(({ content, id }) => [content, { id: content, ids: [id], tokens: [content] }]),
    ),
  };
}
