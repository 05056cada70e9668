const WORDS = (
  'the a and of to in is it you that was for on are with as they be at one have this from or had by not but what ' +
  'we can out all there when up how an each she do time if will way about then them so her see him has look more ' +
  'day go come ship sea tide dock sail rope wind harbour keel launch hello story tell good night'
).split(' ');

export const SPECIAL_TOKENS = ['<|endoftext|>', '<|im_start|>', '<|im_end|>'];

export const CHAT_TEMPLATE =
  "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}" +
  "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

export interface TinyTokenizer {
  /** The content of `tokenizer.json`. */
  json: object;
  tokens: string[];
  /** The ids of whole words, which are all that the model writes. */
  words: Set<number>;
}

/** A byte-level BPE tokenizer that knows a few words and spells out the rest. */
export function tinyTokenizer(): TinyTokenizer {
  const tokens = [...SPECIAL_TOKENS, ...byteAlphabet()];
  const merges: string[] = [];
  for (const word of WORDS) {
    let prefix = 'Ġ';
    for (const letter of word) {
      if (!tokens.includes(prefix + letter)) {
        tokens.push(prefix + letter);
        merges.push(`${prefix} ${letter}`);
      }
      prefix += letter;
    }
  }
  const byteLevel = { type: 'ByteLevel', add_prefix_space: false, trim_offsets: true, use_regex: true };
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false, special: true };
  const json = {
    version: '1.0',
    truncation: null,
    padding: null,
    added_tokens: SPECIAL_TOKENS.map((content, id) => ({ id, content, ...flags })),
    normalizer: null,
    pre_tokenizer: byteLevel,
    post_processor: null,
    decoder: byteLevel,
    model: { type: 'BPE', vocab: Object.fromEntries(tokens.map((token, id) => [token, id])), merges },
  };
  return { json, tokens, words: new Set(WORDS.map((word) => tokens.indexOf(`Ġ${word}`))) };
}

/** Byte-level BPE writes a visible Latin-1 byte as itself, and the others as the characters from U+0100 on. */
function byteAlphabet(): string[] {
  let next = 0x100;
  return Array.from({ length: 256 }, (_, byte) => {
    const visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
    return String.fromCharCode(visible ? byte : next++);
  });
}
