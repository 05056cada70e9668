import { TENSOR_TYPES } from './tensor-types.js';

/** The types that only other programs write: ggml's number for each, and the bytes that a block of weights takes. */
export const OTHER_TENSOR_TYPES = {
  IQ2_XXS: { id: 16, block: 256, bytes: 66 },
  IQ2_XS: { id: 17, block: 256, bytes: 74 },
  IQ3_XXS: { id: 18, block: 256, bytes: 98 },
  IQ1_S: { id: 19, block: 256, bytes: 50 },
  IQ4_NL: { id: 20, block: 32, bytes: 18 },
  IQ3_S: { id: 21, block: 256, bytes: 110 },
  IQ2_S: { id: 22, block: 256, bytes: 82 },
  IQ4_XS: { id: 23, block: 256, bytes: 136 },
  I32: { id: 26, block: 1, bytes: 4 },
  IQ1_M: { id: 29, block: 256, bytes: 56 },
  TQ1_0: { id: 34, block: 256, bytes: 54 },
  TQ2_0: { id: 35, block: 256, bytes: 66 },
  MXFP4: { id: 39, block: 32, bytes: 17 },
  NVFP4: { id: 40, block: 64, bytes: 36 },
  Q1_0: { id: 41, block: 128, bytes: 18 },
  Q2_0: { id: 42, block: 64, bytes: 18 },
};

const BY_ID = new Map(Object.values({ ...TENSOR_TYPES, ...OTHER_TENSOR_TYPES }).map((type) => [type.id, type]));

/** Undefined for a type that is not listed. */
export function tensorBytesOf(typeId: number, weights: number): number | undefined {
  const type = BY_ID.get(typeId);
  return type && (weights / type.block) * type.bytes;
}
