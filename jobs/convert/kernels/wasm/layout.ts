// What the kernels and their callers agree on. Every thread loads this, and none loads the kernels' text.

export const MAX_PAGES = 2 ** 15;

export const K_TYPES = ['Q4_K', 'Q5_K', 'Q6_K'] as const;
export type KType = (typeof K_TYPES)[number];
export const isKType = (type: string): type is KType => K_TYPES.some((each) => each === type);

// The K kernels work on one block of 256 weights at a time. These are the offsets of their notes from `$work`.

/** The block, as floats. */
export const WEIGHTS = 0;
/** The block's levels, which are the integers that stand for its weights, a byte each. */
export const LEVELS = 1024;
/** A float for each sub-block. A weight is about `scale × level + min`. */
export const SCALES = 1280;
export const MINS = 1344;
/** Likewise. The search's own levels were `(weight - origin) × inverse`, rounded. */
export const INVERSES = 1408;
export const ORIGINS = 1472;
/** A byte for each of the scales and mins, once those are quantized too. */
export const CODES = 1536;

/**
 * A search takes eight sub-blocks, each in a lane of its own in one of two vectors. Row n has the two vectors of their
 * nth weights, then two of those weights' importance, and two spare ones.
 */
const ROWS = 1600;
export const ROW_BYTES = 96;
export const SIDES = [0, 1];
export const weightAt = (side: number): number => ROWS + 16 * side;
export const importanceAt = (side: number): number => ROWS + 32 + 16 * side;
export const spareAt = (side: number): number => ROWS + 64 + 16 * side;

export const WORK_BYTES = ROWS + 32 * ROW_BYTES;
