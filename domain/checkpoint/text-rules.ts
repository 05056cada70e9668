/** What a checkpoint's tokenizer does to a text and the engine's cannot, so that it has to be done beforehand. */
export interface TextRules {
  normalize?: 'composed' | 'unaccented';
  /** A space goes before the text, unless it starts with one of these. */
  space_unless?: string[];
}

/** The text for which the engine gives the tokens that the checkpoint's tokenizer gives for `text`. */
export function textForEngine(text: string, { normalize, space_unless }: TextRules = {}): string {
  if (normalize === 'composed') return text.normalize('NFC');
  if (normalize === 'unaccented') return text.normalize('NFD').replace(/\p{Mn}/gu, '');
  return text && space_unless?.every((start) => !text.startsWith(start)) ? ` ${text}` : text;
}
