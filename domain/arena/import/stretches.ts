/** Where two lists agree. */
export interface SharedStretch {
  /** Where it starts in each. */
  own: number;
  theirs: number;
  length: number;
  /** How much of its end repeats its start. Much, if it is a pattern, which would fit in other places too. */
  echo: number;
}

/** A list of numbers, whose start can be sought in another in linear time (Knuth, Morris and Pratt). */
export class Sequence {
  private readonly echoes: Uint32Array;

  constructor(readonly values: Float64Array) {
    this.echoes = new Uint32Array(values.length + 1);
    for (let at = 1; at < values.length; at++) this.echoes[at + 1] = this.extend(this.echoes[at]!, values[at]!);
  }

  /** The longest start of this list with which `other` ends, and the longest that is anywhere in it. */
  startsIn({ values }: Sequence): SharedStretch[] {
    let length = 0;
    let longest = 0;
    let end = 0;
    for (let at = 0; at < values.length; at++) {
      length = this.extend(length, values[at]!);
      if (length > longest) {
        longest = length;
        end = at + 1;
      }
    }
    return [
      { own: 0, theirs: values.length - length, length, echo: this.echoes[length]! },
      { own: 0, theirs: end - longest, length: longest, echo: this.echoes[longest]! },
    ].filter((stretch) => stretch.length > 0);
  }

  private extend(length: number, value: number): number {
    while (length > 0 && this.values[length] !== value) length = this.echoes[length]!;
    return this.values[length] === value ? length + 1 : 0;
  }
}

export type ChanceBits = (start: number, length: number) => number;

const BUCKETS = 65_521;

/**
 * Gives the bits of luck that another list like this would need to agree with a stretch of it. That goes by how common
 * each value is, and by how often one repeats the last, since a sorted file says little.
 */
export function chanceBitsOf(values: Float64Array): ChanceBits {
  const counts = new Uint32Array(BUCKETS);
  let repeats = 0;
  for (let at = 0; at < values.length; at++) {
    counts[values[at]! % BUCKETS]!++;
    if (values[at] === values[at - 1]) repeats++;
  }
  const countOf = (at: number): number => counts[values[at]! % BUCKETS]!;
  const again = (repeats + 0.5) / values.length;
  return (start, length) => {
    let bits = -Math.log2(countOf(start) / values.length);
    for (let at = start + 1; at < start + length; at++) {
      const share = Math.min(1, countOf(at) / (values.length - countOf(at - 1)));
      bits -= Math.log2(values[at] === values[at - 1] ? again : (1 - again) * share);
    }
    return bits;
  };
}

/** The bits of luck that two lists of one length would need to have each value equally often, or 0 if they do not. */
export function chanceBitsOfTotals(one: Float64Array, other: Float64Array): number {
  if (one.length !== other.length) return 0;
  const sorted = one.toSorted();
  const others = other.toSorted();
  const bitsOf = (count: number): number => Math.log2(2 * Math.PI * count) / 2;
  let bits = -bitsOf(sorted.length);
  for (let at = 0, count = 1; at < sorted.length; at++, count++) {
    if (sorted[at] !== others[at]) return 0;
    if (sorted[at] !== sorted[at + 1]) {
      bits += bitsOf(count);
      count = 0;
    }
  }
  return bits;
}
