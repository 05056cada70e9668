const graphemes = new Intl.Segmenter('en');
/** The segmenter takes time in proportion to its whole text for each character, so it is given a little at a time. */
const WINDOW = 256;

/** The length in code units of each character as a reader sees it. */
export function characterSizes(text: string): number[] {
  if (/^[\n -~]*$/.test(text)) return new Array<number>(text.length).fill(1);
  const sizes: number[] = [];
  for (let start = 0; start < text.length;) {
    const end = start + WINDOW + Number((text.codePointAt(start + WINDOW - 1) ?? 0) > 0xffff);
    const found = Array.from(graphemes.segment(text.slice(start, end)), ({ segment }) => segment.length);
    // The last may go on in the next window.
    if (end < text.length && found.length > 1) found.pop();
    for (const size of found) start += size;
    sizes.push(...found);
  }
  return sizes;
}
