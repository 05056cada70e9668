// Properties of the safetensors reader, the GGUF writer and the tokenizer's slicing. The seed is fixed, so a failure repeats.
import { GGUFValueType, gguf } from '@huggingface/gguf';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Defect } from '../../domain/checkpoint/defect.js';
import { toFloats } from '../../domain/checkpoint/floats.js';
import { encodeHeader, type MetadataValue } from '../../domain/checkpoint/gguf.js';
import { parseHeader, parseIndex } from '../../domain/checkpoint/safetensors.js';
import { TENSOR_TYPES, type TensorType } from '../../domain/checkpoint/tensor-types.js';
import { parseTokenizerFile } from '../../domain/checkpoint/tokenizer/file.js';

fc.configureGlobal({ seed: 20_261_225, numRuns: 200 });

const FILE = 'shard.safetensors';
const WIDTHS = { F32: 4, F16: 2, BF16: 2, I64: 8 };
// The GGUF reader's decoder drops a byte order mark.
const anyText = fc.string({ unit: 'binary' }).filter((text) => !text.startsWith('\ufeff'));

function fileOf(header: unknown, dataBytes: number, padding = 0) {
  const json = Buffer.from(JSON.stringify(header) + ' '.repeat(padding));
  const file = Buffer.concat([Buffer.alloc(8), json, Buffer.alloc(dataBytes)]);
  file.writeBigUInt64LE(BigInt(json.length));
  return file;
}

const sample = fc
  .record({
    tensors: fc.uniqueArray(
      fc.record({
        name: fc.oneof(anyText, fc.constantFrom('__proto__', 'constructor', '0')),
        dtype: fc.constantFrom('F32', 'F16', 'BF16', 'I64'),
        shape: fc.array(fc.integer({ min: 1, max: 6 }), { maxLength: 3 }),
        rank: fc.nat(),
      }),
      { minLength: 1, selector: ({ name }) => name },
    ),
    padding: fc.nat(7),
  })
  .map(({ tensors, padding }) => {
    let size = 0;
    const placed = tensors.map((tensor) => {
      const from = size;
      size += tensor.shape.reduce((a, b) => a * b, WIDTHS[tensor.dtype]);
      return { ...tensor, data_offsets: [from, size] };
    });
    // A header need not list its tensors in the order of their bytes.
    const entries = placed.toSorted((a, b) => a.rank - b.rank).map(({ name, rank: _, ...entry }) => [name, entry]);
    const header = Object.fromEntries([['__metadata__', { format: 'pt' }], ...entries]);
    return { placed, header, size, file: fileOf(header, size, padding) };
  });

const read = (file: Buffer) => parseHeader(FILE, file, file.length);
const namedDefect = expect.toSatisfy((error) => error instanceof Defect && error.message.includes(FILE));

function outcomeOf(file: Buffer) {
  try {
    return read(file);
  } catch (error) {
    return error;
  }
}

/** Whatever is accepted is safe to read: the tensors tile the data, and each is as long as its shape says. */
function expectRefusedOrSound(file: Buffer) {
  const outcome = outcomeOf(file);
  if (!Array.isArray(outcome)) return expect(outcome).toEqual(namedDefect);
  let end = 8 + Number(file.readBigUInt64LE());
  for (const tensor of outcome as ReturnType<typeof read>) {
    expect(tensor.start).toBe(end);
    end = tensor.end;
    const width = { F32: 4, F16: 2, BF16: 2 }[tensor.dtype];
    if (width) expect(end - tensor.start).toBe(tensor.shape.reduce((a, b) => a * b, width));
  }
  expect(end).toBe(file.length);
}

describe('the safetensors reader', () => {
  test('finds every tensor of a sound file, in the order of their bytes', () => {
    fc.assert(
      fc.property(sample, ({ placed, size, file }) => {
        const expected = placed.map(({ name, dtype, shape, data_offsets }) => {
          const [start, end] = data_offsets.map((offset) => file.length - size + offset);
          return { name, file: FILE, dtype, shape, start, end };
        });
        expect(read(file)).toEqual(expected);
      }),
    );
  });

  test('says that a file is cut off, wherever it is cut', () => {
    fc.assert(
      fc.property(sample, fc.nat(), ({ file }, at) => {
        expect(() => read(file.subarray(0, at % file.length))).toThrow(`${FILE} is cut off`);
      }),
    );
  });

  test('refuses a header with any one offset wrong', () => {
    const shift = fc.oneof(fc.integer({ min: -64, max: 64 }), fc.maxSafeInteger()).filter((by) => by !== 0);
    fc.assert(
      fc.property(sample, fc.nat(), fc.nat(1), shift, ({ placed, header, size }, which, side, by) => {
        const lying = JSON.parse(JSON.stringify(header));
        lying[placed[which % placed.length]!.name].data_offsets[side] += by;
        expect(outcomeOf(fileOf(lying, size))).toEqual(namedDefect);
      }),
    );
  });

  test('refuses, or reads within bounds, a header with changed bytes', () => {
    const changes = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.integer({ min: 48, max: 57 }))), {
      minLength: 1,
      maxLength: 3,
    });
    fc.assert(
      fc.property(sample, changes, ({ file, size }, edits) => {
        const changed = Buffer.from(file);
        for (const [at, byte] of edits) changed[at % (file.length - size)] = byte;
        expectRefusedOrSound(changed);
      }),
      { numRuns: 1000 },
    );
  });

  test('does the same with any JSON in place of a field', () => {
    const field = fc.constantFrom('dtype', 'shape', 'data_offsets');
    fc.assert(
      fc.property(sample, field, fc.jsonValue(), ({ placed, header, size }, key, value) => {
        const { name } = placed[0]!;
        expectRefusedOrSound(fileOf({ ...header, [name]: { ...header[name], [key]: value } }, size));
        expectRefusedOrSound(fileOf(value, size));
      }),
    );
  });

  test('takes from an index only paths that stay inside the checkpoint', () => {
    const steps = fc.array(fc.constantFrom('a', '.', '..', '/', '\\', '\n', '\t'), { maxLength: 6 });
    fc.assert(
      fc.property(steps, (parts) => {
        const path = parts.join('');
        const base = 'https://hub.test/repo/';
        const parse = () => parseIndex({ weight_map: { tensor: path } });
        const stays =
          /^[^/]/.test(path) &&
          !/\/\/|\/$/.test(path) &&
          URL.canParse(path, base) &&
          new URL(path, base).href === base + path;
        if (stays) expect(parse().get('tensor')).toBe(path);
        else expect(parse).toThrow(/outside the checkpoint/);
      }),
    );
  });

  test('widens the edge cases of 16-bit floats', () => {
    const bytes = (...bits: number[]) => new Uint8Array(Uint16Array.from(bits).buffer);
    const halves = toFloats(bytes(0x3c00, 0xc100, 0x0001, 0x7bff, 0xfc00, 0x7e00), 'F16');
    expect([...halves]).toEqual([1, -2.5, 2 ** -24, 65_504, -Infinity, NaN]);
    expect([...toFloats(bytes(0x3f80, 0xc020, 0x7f80), 'BF16')]).toEqual([1, -2.5, Infinity]);
  });
});

test('what the GGUF writer writes, an independent reader reads back', async () => {
  const oneOrMany = <T>(item: fc.Arbitrary<T>) => fc.oneof(item, fc.array(item));
  const value: fc.Arbitrary<MetadataValue> = fc.oneof(
    fc.record({ type: fc.constant('u32' as const), value: oneOrMany(fc.nat(2 ** 32 - 1)) }),
    fc.record({ type: fc.constant('i32' as const), value: oneOrMany(fc.integer()) }),
    fc.record({ type: fc.constant('f32' as const), value: oneOrMany(fc.float()) }),
    fc.record({ type: fc.constant('bool' as const), value: fc.boolean() }),
    fc.record({ type: fc.constant('string' as const), value: oneOrMany(anyText) }),
    fc.record({ type: fc.constant('strings' as const), value: fc.array(anyText) }),
    // Long enough to make the writer's buffer grow.
    fc.record({ type: fc.constant('string' as const), value: anyText.map((text) => text.repeat(3000)) }),
  );
  const metadata = fc.dictionary(
    anyText.map((key) => `test.${key}`),
    value,
  );
  const tensor = fc.record({
    name: anyText,
    shape: fc.array(fc.integer({ min: 1, max: 2 ** 12 }), { minLength: 1, maxLength: 4 }),
    type: fc.constantFrom(...(Object.keys(TENSOR_TYPES) as TensorType[])),
    offset: fc.maxSafeNat(),
  });
  const names = {
    u32: 'UINT32',
    i32: 'INT32',
    f32: 'FLOAT32',
    bool: 'BOOL',
    string: 'STRING',
    strings: 'STRING',
  } as const;

  await fc.assert(
    fc.asyncProperty(metadata, fc.array(tensor), async (entries, tensors) => {
      const header = encodeHeader({ ...entries, 'test.absent': undefined }, tensors);
      const fetch = () => Promise.resolve(new Response(Buffer.from(header)));
      const parsed = await gguf('http://127.0.0.1:0/model.gguf', { fetch, typedMetadata: true });

      expect(Number(parsed.tensorDataOffset)).toBe(header.length);
      expect(Number(parsed.metadata.kv_count)).toBe(Object.keys(entries).length);
      for (const [key, { type, value }] of Object.entries(entries)) {
        const id = GGUFValueType[names[type]];
        const types = Array.isArray(value) ? { type: GGUFValueType.ARRAY, subType: id } : { type: id };
        expect((parsed.typedMetadata as Record<string, unknown>)[key]).toEqual({ value, ...types });
      }
      expect(parsed.tensorInfos).toEqual(
        tensors.map(({ name, shape, type, offset }) => ({
          name,
          n_dims: shape.length,
          shape: shape.toReversed().map(BigInt),
          dtype: TENSOR_TYPES[type].id,
          offset: BigInt(offset),
        })),
      );
    }),
    { numRuns: 100 },
  );
});

describe('tokenizer.json, read in slices,', () => {
  const token = fc.string({ unit: fc.constantFrom(...'"\\,{}[]: aĠ🙂\n'), maxLength: 6 });
  const file = fc.tuple(fc.array(token, { minLength: 1 }), fc.jsonValue(), fc.nat(2)).map(([stems, other, indent]) => {
    // Enough for several slices.
    const tokens = Array.from({ length: 5000 }, (_, id) => `${id}${stems[id % stems.length]}`);
    const vocab = Object.fromEntries(tokens.map((each, id) => [each, id]));
    const merges = tokens.map((each, id) => (id % 2 ? [each, stems[0]] : each));
    const decoy = { vocab: { other }, merges: [other] };
    return Buffer.from(JSON.stringify({ decoy, model: { type: 'vocab', decoy, merges, vocab }, other }, null, indent));
  });
  const whole = (bytes: Buffer) => {
    const { json, vocab, merges } = parseTokenizerFile(bytes);
    return {
      ...json,
      model: { ...(json.model as object), vocab: Object.assign({}, ...vocab), merges: [...merges].flat() },
    };
  };

  test('is what JSON.parse makes of it', () => {
    fc.assert(
      fc.property(file, (bytes) => {
        expect([...parseTokenizerFile(bytes).vocab].length).toBeGreaterThan(1);
        expect(JSON.stringify(whole(bytes))).toBe(JSON.stringify(JSON.parse(bytes.toString())));
      }),
      { numRuns: 15 },
    );
  });

  test('is refused wherever it is cut off', () => {
    fc.assert(
      fc.property(file, fc.nat(), (bytes, at) => {
        expect(() => whole(bytes.subarray(0, at % bytes.length))).toThrow('tokenizer.json is not valid JSON');
      }),
      { numRuns: 15 },
    );
  });
});
