import type { TinyTensor } from './safetensors.js';

export type Adjust = (values: Float32Array) => void;

/** Makes tensors that are uniform within `spread` of `mean`, each from its own xorshift stream. */
export function randomTensors(seed: number) {
  let made = 0;
  return (name: string, shape: number[], mean: number, spread: number, adjust?: Adjust): TinyTensor => {
    const start = Math.imul(seed + 1, 0x9e3779b1) ^ Math.imul(++made, 0x85ebca6b) || 1;
    const values = (): Float32Array => {
      const result = new Float32Array(shape.reduce((product, size) => product * size));
      for (let i = 0, state = start; i < result.length; i++) {
        state ^= state << 13;
        state ^= state >>> 17;
        state ^= state << 5;
        result[i] = mean + (spread * state) / 2 ** 31;
      }
      adjust?.(result);
      return result;
    };
    return { name, shape, values };
  };
}
