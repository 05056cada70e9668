// The typed client loads this file, so it imports nothing.

/** A file travels, and is stored, in parts of this size. Only its last part may be shorter. */
export const PART_BYTES = 8 * 2 ** 20;

/** Parts are numbered from 1. An empty file has none. */
export function partNumbersOf(size: number): number[] {
  return Array.from({ length: Math.ceil(size / PART_BYTES) }, (_, index) => index + 1);
}

export function rangeOfPart(size: number, number: number): { start: number; size: number } {
  const start = (number - 1) * PART_BYTES;
  return { start, size: Math.min(PART_BYTES, size - start) };
}

export function bytesOfParts(size: number, numbers: number[]): number {
  return numbers.reduce((sum, number) => sum + rangeOfPart(size, number).size, 0);
}

/** Ends the refusal of a dry run that would read a part which is still to be sent. */
export const NOT_SENT = 'has not arrived. Submit the folder again to send it.';
