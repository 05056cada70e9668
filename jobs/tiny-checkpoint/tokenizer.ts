const WORDS = (
  'the a and of to in is it you that was for on are with as they be at one have this from or had by not but what ' +
  'we can out all there when up how an each she do time if will way about then them so her see him has look more ' +
  'day go come ship sea tide dock sail rope wind harbour keel launch hello story tell good night'
).split(' ');

const SPECIAL_TOKENS = ['<|endoftext|>', '<|im_start|>', '<|im_end|>'];

export const CHAT_TEMPLATE =
  "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}" +
  "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

const wordPattern = (digits: string): string =>
  String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
const casedPattern = (ending: string, digits: string): string =>
  String.raw`[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+${ending}|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*${ending}|${digits}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
const SPLITS = {
  llama3: wordPattern(String.raw`\p{N}{1,3}`),
  qwen2: wordPattern(String.raw`\p{N}`),
  tekken: casedPattern('', String.raw`\p{N}`),
  phi4: wordPattern(String.raw`\p{N}{1,3}`),
  gpt4o: casedPattern("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", String.raw`\p{N}{1,3}`),
};

export type TinyTokenizerKind = 'gpt2' | keyof typeof SPLITS | 'sentencepiece' | 'phi3' | 'gemma' | 'wordpiece';

export interface TinyTokenizer {
  /** The content of `tokenizer.json`. */
  json: object;
  tokens: string[];
  /** The ids of whole words, which are all that the model writes. */
  words: Set<number>;
}

/** A tokenizer that knows a few words and spells out the rest. */
export function tinyTokenizer(kind: TinyTokenizerKind = 'gpt2'): TinyTokenizer {
  if (kind === 'wordpiece') return wordPiece();
  if (kind === 'gemma') return gemma();
  return kind === 'sentencepiece' || kind === 'phi3' ? sentencePiece(kind === 'phi3') : byteLevel(kind);
}

function byteLevel(kind: 'gpt2' | keyof typeof SPLITS): TinyTokenizer {
  const { tokens, merges, words } = learnWords(byteAlphabet(), 'Ġ');
  const bytes = { type: 'ByteLevel', add_prefix_space: false, trim_offsets: true, use_regex: kind === 'gpt2' };
  const isPhi = kind === 'phi4' || kind === 'gpt4o';
  const split = kind !== 'gpt2' && {
    type: 'Split',
    pattern: { Regex: SPLITS[kind] },
    behavior: isPhi ? 'Removed' : 'Isolated',
    invert: isPhi,
  };
  const json = fileOf(
    tokens,
    SPECIAL_TOKENS,
    {
      ...(kind === 'qwen2' && { normalizer: { type: 'NFC' } }),
      pre_tokenizer: split ? { type: 'Sequence', pretokenizers: [split, bytes] } : bytes,
      decoder: bytes,
      model: { type: 'BPE', merges, ignore_merges: kind === 'llama3' || kind === 'tekken' },
    },
    { lstrip: kind === 'phi4', rstrip: isPhi },
  );
  return { json, tokens, words };
}

const BYTE_TOKENS = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`);
const LETTERS = '▁abcdefghijklmnopqrstuvwxyz';
const replace = (from: string, content: string): object => ({ type: 'Replace', pattern: { String: from }, content });
const PIECE_DECODER = { type: 'Sequence', decoders: [replace('▁', ' '), { type: 'ByteFallback' }, { type: 'Fuse' }] };

function sentencePiece(rstrip: boolean): TinyTokenizer {
  const { tokens, merges, words } = learnWords([...BYTE_TOKENS, ...LETTERS], '▁');
  const start = SPECIAL_TOKENS[0]!;
  const json = fileOf(
    tokens,
    SPECIAL_TOKENS,
    {
      normalizer: { type: 'Sequence', normalizers: [{ type: 'Prepend', prepend: '▁' }, replace(' ', '▁')] },
      post_processor: framing(tokens, [start, 'A'], [start, 'B']),
      decoder: PIECE_DECODER,
      model: { type: 'BPE', merges, byte_fallback: true },
    },
    { rstrip },
  );
  return { json, tokens, words };
}

/** It has no space before the text, a tab in place of that byte's token, and added tokens for white space and HTML. */
function gemma(): TinyTokenizer {
  const added = ['\n', '\n\n', '\n\n\n', '▁▁', '▁▁▁', '▁▁▁▁', '<b>'];
  const bytes = BYTE_TOKENS.map((token) => (token === '<0x09>' ? '\t' : token));
  const { tokens, merges, words } = learnWords([...added, ...bytes, ...LETTERS], '▁');
  const start = SPECIAL_TOKENS[0]!;
  const json = fileOf(
    tokens,
    SPECIAL_TOKENS,
    {
      normalizer: replace(' ', '▁'),
      pre_tokenizer: { type: 'Split', pattern: { String: ' ' }, behavior: 'MergedWithPrevious', invert: false },
      post_processor: framing(tokens, [start, 'A'], [start, 'B']),
      decoder: PIECE_DECODER,
      model: { type: 'BPE', merges: ['▁▁▁ ▁', '▁▁ ▁▁', '▁▁ ▁', '▁ ▁', ...merges], byte_fallback: true },
    },
    {},
    added,
  );
  return { json, tokens, words };
}

function wordPiece(): TinyTokenizer {
  const special = ['[PAD]', '[UNK]', '[CLS]', '[SEP]', '[MASK]'];
  const letters = [...'abcdefghijklmnopqrstuvwxyz0123456789'];
  const pieces = [...letters, ...'.,!?\'"()-:;', ...letters.map((letter) => `##${letter}`), ...WORDS, '##ing'];
  const tokens = [...new Set([...special, ...pieces])];
  const json = fileOf(tokens, special, {
    normalizer: {
      type: 'BertNormalizer',
      clean_text: true,
      handle_chinese_chars: true,
      strip_accents: null,
      lowercase: true,
    },
    pre_tokenizer: { type: 'BertPreTokenizer' },
    post_processor: framing(tokens, ['[CLS]', 'A', '[SEP]'], ['B', '[SEP]']),
    decoder: { type: 'WordPiece', prefix: '##', cleanup: true },
    model: { type: 'WordPiece', unk_token: '[UNK]', continuing_subword_prefix: '##', max_input_chars_per_word: 100 },
  });
  return { json, tokens, words: new Set(WORDS.map((word) => tokens.indexOf(word))) };
}

/** Merges that build each word from its space on, a letter at a time. */
function learnWords(alphabet: string[], space: string): { tokens: string[]; merges: string[]; words: Set<number> } {
  const tokens = [...SPECIAL_TOKENS, ...alphabet];
  const merges: string[] = [];
  for (const word of WORDS) {
    let prefix = space;
    for (const letter of word) {
      if (!tokens.includes(prefix + letter)) {
        tokens.push(prefix + letter);
        merges.push(`${prefix} ${letter}`);
      }
      prefix += letter;
    }
  }
  return { tokens, merges, words: new Set(WORDS.map((word) => tokens.indexOf(space + word))) };
}

/** The `special` tokens come first in the vocabulary, and then the `plain` ones that are added too. */
function fileOf(
  tokens: string[],
  special: string[],
  parts: Record<string, object> & { model: object },
  strips: { lstrip?: boolean; rstrip?: boolean } = {},
  plain: string[] = [],
): object {
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false, ...strips };
  return {
    version: '1.0',
    truncation: null,
    padding: null,
    added_tokens: [...special, ...plain].map((content, id) => ({
      id,
      content,
      ...flags,
      special: id < special.length,
    })),
    normalizer: null,
    pre_tokenizer: null,
    post_processor: null,
    ...parts,
    model: { ...parts.model, vocab: Object.fromEntries(tokens.map((token, id) => [token, id])) },
  };
}

/** `A` and `B` stand for the two texts of a pair. */
function framing(tokens: string[], first: string[], second: string[]): object {
  const isText = (id: string): boolean => id === 'A' || id === 'B';
  const pieces = (ids: string[], type_id: number): object[] =>
    ids.map((id) => ({ [isText(id) ? 'Sequence' : 'SpecialToken']: { id, type_id } }));
  const special = first.filter((id) => !isText(id));
  return {
    type: 'TemplateProcessing',
    single: pieces(first, 0),
    pair: [...pieces(first, 0), ...pieces(second, 1)],
    special_tokens: Object.fromEntries(special.map((id) => [id, { id, ids: [tokens.indexOf(id)], tokens: [id] }])),
  };
}

/** Byte-level BPE writes a visible Latin-1 byte as itself, and the others as the characters from U+0100 on. */
function byteAlphabet(): string[] {
  let next = 0x100;
  return Array.from({ length: 256 }, (_, byte) => {
    const visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
    return String.fromCharCode(visible ? byte : next++);
  });
}
