import { readFileSync } from 'node:fs';
import { toFloats } from '../../domain/checkpoint/floats.js';
import { parseHeader, type FloatType } from '../../domain/checkpoint/safetensors.js';

/** A safetensors file's tensors by name. */
export function readTensors(path: string) {
  const file = readFileSync(path);
  return Object.fromEntries(
    parseHeader(path, file, file.length).map(({ name, dtype, shape, start, end }) => [
      name,
      { dtype, shape, values: toFloats(file.subarray(start, end), dtype as FloatType) },
    ]),
  );
}
