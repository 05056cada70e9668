/** What a checkpoint's tokenizer does to a text and the engine's cannot, so that it has to be done beforehand. */
export interface TextRules {
  normalize?: 'composed' | 'unaccented';
  /** A space goes before the text, unless it starts with one of these. */
  space_unless?: string[];
  /** The engine puts a space at the start and after these tokens. One that is there already stands for it. */
  one_space_after?: string[];
  /** Tokens that swallow the white space before them, and after them. */
  lstrip?: string[];
  rstrip?: string[];
  /** WordPiece's unknown token, which stands for a word that is too long. */
  long_word?: string;
}

/** BERT ends a word at white space, punctuation, an ASCII symbol or a Chinese character. */
const LONG_WORD = /[^\s\p{P}$+<=>^`|~\p{Unified_Ideograph}]{101,}/gu;

/** The text for which the engine gives the tokens that the checkpoint's tokenizer gives for `text`. */
export function textForEngine(text: string, rules: TextRules = {}): string {
  const { normalize, space_unless, one_space_after, long_word, lstrip = [], rstrip = [] } = rules;
  for (const token of lstrip) text = beside(token, text, (part, _, isLast) => (isLast ? part : part.trimEnd()));
  for (const token of rstrip) text = beside(token, text, (part, isFirst) => (isFirst ? part : part.trimStart()));
  if (normalize === 'composed') return text.normalize('NFC');
  if (normalize === 'unaccented') {
    return text
      .normalize('NFD')
      .replace(/\p{Mn}/gu, '')
      .replace(LONG_WORD, (word) => long_word ?? word);
  }
  if (one_space_after) {
    const unspaced = (part: string): string => part.replace(/^[ ▁](?!$)/, '');
    for (const token of one_space_after)
      text = beside(token, text, (part, isFirst) => (isFirst ? part : unspaced(part)));
    return unspaced(text);
  }
  return text && space_unless?.every((start) => !text.startsWith(start)) ? ` ${text}` : text;
}

function beside(
  token: string,
  text: string,
  edit: (part: string, isFirst: boolean, isLast: boolean) => string,
): string {
  const parts = text.split(token);
  return parts.map((part, at) => edit(part, at === 0, at === parts.length - 1)).join(token);
}
