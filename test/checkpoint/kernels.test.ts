import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FLOAT_BYTES, type FloatType } from '../../domain/checkpoint/safetensors.js';
import { bytesOf, MIXES, TENSOR_TYPES, type TensorType } from '../../domain/checkpoint/tensor-types.js';
import { encoderOn } from '../../jobs/convert/kernels/encode.js';
import { loadGgml } from '../../jobs/convert/kernels/ggml.js';
import { compileVectorKernels, sharedMemoryOf, vectorKernelsOn } from '../../jobs/convert/kernels/vector.js';
import { K_TYPES } from '../../jobs/convert/kernels/wasm/layout.js';
import { sha256, tools } from './harness.js';
import { SHAPES, sampleOf } from './weight-samples.js';

const TO = 2 ** 24;
const ggml = loadGgml(tools.ggml_library);
const memory = sharedMemoryOf(2 * TO);
const encoder = encoderOn(memory, vectorKernelsOn(await compileVectorKernels(K_TYPES), memory), ggml);

const bytesIn = (values: ArrayBufferView) => Buffer.from(values.buffer, values.byteOffset, values.byteLength);
const bitsOf = (value: number) => new Uint32Array(Float32Array.of(value).buffer)[0]!;
const weightsOf = (dtype: FloatType, bits: number[]) =>
  bytesIn((dtype === 'F32' ? Uint32Array : Uint16Array).from(bits));

function encode(dtype: FloatType, type: TensorType, raw: Buffer) {
  const count = raw.length / FLOAT_BYTES[dtype];
  raw.copy(Buffer.from(memory.buffer));
  const flaw = encoder({ dtype, type, count, from: 0, to: TO });
  return flaw ?? Buffer.from(memory.buffer, TO, bytesOf(type, count));
}

function withGgml(dtype: FloatType, type: TensorType, raw: Buffer) {
  const count = raw.length / FLOAT_BYTES[dtype];
  const floats = dtype === 'F32' ? raw : Buffer.alloc(4 * count);
  const result = Buffer.alloc(bytesOf(type, count));
  if (dtype !== 'F32') ggml.widen(dtype, raw, floats, count);
  ggml.quantize(type, floats, result, count);
  return result;
}

function expectGgmlsBytes(dtype: FloatType, raw: Buffer) {
  const theirs = withGgml(dtype, 'Q8_0', raw);
  const ours = encode(dtype, 'Q8_0', raw) as Buffer;
  if (process.arch !== 'x64') {
    // Where a scale has no finite inverse, C leaves the weights undefined. The scale is zero, so they mean nothing.
    for (let at = 0; at < theirs.length; at += 34)
      if (theirs.readUInt16LE(at) === 0) ours.copy(theirs, at, at, at + 34);
  }
  expect(theirs.findIndex((byte, at) => byte !== ours[at])).toBe(-1);
}

/** The bits of the largest magnitude that Q8_0 can hold, and of the sign. */
const RANGES = {
  F32: { most: bitsOf(65504 * 127), sign: 2 ** 31 },
  BF16: { most: bitsOf(65504 * 127) >>> 16, sign: 2 ** 15 },
  F16: { most: 0x7bff, sign: 2 ** 15 },
};

describe("the vector Q8_0 kernel gives ggml's bytes", () => {
  test.each(['F32', 'BF16', 'F16'] as const)('for any blocks of %s', (dtype) => {
    const { most, sign } = RANGES[dtype];
    // Weights within a few powers of two of a ceiling, which may be as low as the subnormals, and zeros of both signs.
    const block = fc.nat(most).chain((ceiling) => {
      const near = fc.integer({ min: Math.max(0, ceiling - Math.floor(most / 16)), max: ceiling });
      const magnitude = fc.oneof({ arbitrary: near, weight: 8 }, fc.nat(ceiling), fc.constant(0));
      const weight = fc.tuple(magnitude, fc.boolean()).map(([bits, negative]) => bits + (negative ? sign : 0));
      return fc.array(weight, { minLength: 32, maxLength: 32 });
    });
    const blocks = fc.array(block, { minLength: 1, maxLength: 9 });
    fc.assert(
      fc.property(blocks, (bits) => expectGgmlsBytes(dtype, weightsOf(dtype, bits.flat()))),
      { seed: 1, numRuns: 500 },
    );
  });

  test.each(['BF16', 'F16'] as const)('with every %s as the largest of its block', (dtype) => {
    const { most, sign } = RANGES[dtype];
    const bits = Array.from({ length: 32 * (most + 1) }, (_, i) => {
      const largest = Math.floor(i / 32);
      const place = (i + Math.floor(i / 32)) % 32;
      return Math.max(0, largest - place * (1 + (largest % 61))) + (i % 3 ? 0 : sign);
    });
    expectGgmlsBytes(dtype, weightsOf(dtype, bits));
  });

  test('at every tie, and at the floats on either side of it', () => {
    const bits = Array.from({ length: 127 }, (_, whole) => {
      const around = [-2, -1, 0, 1, 2].map((steps) => bitsOf(whole + 0.5) + steps);
      return [bitsOf(127), ...around, ...around.map((each) => each + 2 ** 31), ...Array(21).fill(0)];
    });
    expectGgmlsBytes('F32', weightsOf('F32', bits.flat()));
  });

  test('for scales halfway between two F16s, and round the smallest scale that has an inverse', () => {
    const scales = Array.from({ length: 2048 }, (_, i) => [(i + 0.5) * 2 ** -24, (i + 0.5) * 2 ** -10]).flat();
    const tiny = Array.from({ length: 2000 }, (_, i) => bitsOf(127 * 2 ** -128) - 1000 + i);
    const bits = [...scales.map((scale) => bitsOf(127 * scale)), ...tiny].flatMap((top) => [top, ...Array(31).fill(1)]);
    expectGgmlsBytes('F32', weightsOf('F32', bits));
  });
});

// Elsewhere ggml's compiler fuses multiplications with additions, which round differently.
describe.runIf(process.arch === 'x64').each(K_TYPES)("the vector %s kernel gives ggml's bytes", (type) => {
  test.each(Object.keys(SHAPES))('for %s weights', (shape) => {
    for (const dtype of ['F32', 'BF16', 'F16'] as const) {
      const floats = sampleOf(shape, 64).map((x) => (dtype === 'F16' ? Math.max(-65504, Math.min(x, 65504)) : x));
      const raw = withGgml('F32', dtype, bytesIn(floats));
      const ours = encode(dtype, type, raw);
      expect(ours).toBeInstanceOf(Buffer);
      expect(
        withGgml(dtype, type, raw).findIndex((byte, at) => byte !== ours[at]),
        dtype,
      ).toBe(-1);
    }
  });
});

test.each([
  ['Q4_K', '036648a317aed062'],
  ['Q5_K', 'ad99b3c2661d57e4'],
  ['Q6_K', '14fbaa0ad694b169'],
] as const)('%s has on every machine the bytes that ggml gives on x86-64', (type, hash) => {
  expect(sha256(encode('F32', type, bytesIn(sampleOf('normal', 64))) as Buffer).slice(0, 16)).toBe(hash);
});

describe('weights that cannot be stored', () => {
  const SPECIAL = { F32: 0x7f800000, BF16: 0x7f80, F16: 0x7c00 };
  const TYPES = ['F32', 'F16', 'BF16', 'Q8_0', 'Q4_0', 'Q5_0', 'Q5_1', 'Q4_K', 'Q5_K', 'Q6_K'] as const;

  test.each(['F32', 'BF16', 'F16'] as const)('are found anywhere among %s', (dtype) => {
    const property = fc.property(
      fc.constantFrom(...TYPES),
      fc.integer({ min: 1, max: 40 }),
      fc.nat(),
      fc.nat(127),
      fc.boolean(),
      (type, blocks, place, payload, negative) => {
        const bits = Array<number>(blocks * TENSOR_TYPES[type].block).fill(1000);
        // The run before left its flaw in memory, perhaps just past these weights.
        expect(encode(dtype, type, weightsOf(dtype, bits))).toBeInstanceOf(Buffer);
        bits[place % bits.length] = SPECIAL[dtype] + payload + (negative ? RANGES[dtype].sign : 0);
        expect(encode(dtype, type, weightsOf(dtype, bits))).toBe(payload ? 'nan' : 'infinite');
      },
    );
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test.each([
    ['F16', 65519, 65520],
    ['BF16', 3.39e38, 3.4e38],
    ['Q8_0', 8.32e6, 8.33e6],
    ['Q4_0', 5.2e5, 5.3e5],
    ['Q5_0', 1e6, 1.1e6],
    ['Q5_1', -65504, -66000],
    ['Q4_K', -4e6, -4.3e6],
    ['Q5_K', 1e8, 1.4e8],
    ['Q6_K', 2e8, 3e8],
  ] as const)('%s holds %d and not %d', (type, fits, overflows) => {
    const withOne = (weight: number) => encode('F32', type, bytesIn(new Float32Array(512).fill(weight, 300, 301)));
    expect(withOne(fits)).toBeInstanceOf(Buffer);
    expect(withOne(overflows)).toBe('too large');
    for (let weight = overflows; Math.abs(weight) < 3.4e38; weight *= 1.5) expect(withOne(weight)).toBe('too large');
    expect(withOne(3.4e38)).toBe('too large');
  });
});

test('rows that no block divides are F16, even where llama-quantize gives up', () => {
  const tensors = ['token_embd.weight', 'blk.0.attn_q.weight'].map((name) => ({ name, shape: [8, 40] }));
  for (const quantization of ['q8_0', 'q4_0'] as const) {
    expect(MIXES[quantization].typesOf({ architecture: 'llama', metadata: {}, tensors })).toEqual(['F16', 'F16']);
  }
});
