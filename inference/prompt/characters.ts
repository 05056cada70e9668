const graphemes = new Intl.Segmenter('en');
/** The segmenter is slow, so it is given only this much on either side. */
const REACH = 256;
const FLAG_HALVES = /(?:\ud83c[\udde6-\uddff])+$/;

/** Where the character that holds this code unit begins and ends, as a reader sees it. */
export function characterAt(text: string, index: number): { start: number; end: number } {
  let from = Math.max(0, index - REACH);
  if ((text.codePointAt(from - 1) ?? 0) > 0xffff) from--;
  // Flags are counted in pairs from the start of their run.
  from -= FLAG_HALVES.exec(text.slice(Math.max(0, from - 8 * REACH), from))?.[0].length ?? 0;
  const found = graphemes.segment(text.slice(from, index + REACH)).containing(index - from)!;
  return { start: from + found.index, end: from + found.index + found.segment.length };
}
