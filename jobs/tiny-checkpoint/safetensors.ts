import { writeFile } from 'node:fs/promises';

export type TinyDtype = 'F32' | 'F16' | 'BF16';

export interface TinyTensor {
  name: string;
  shape: number[];
  /** Called once, when the tensor is written, so that one tensor at a time is in memory. */
  values: () => Float32Array;
}

export async function writeSafetensors(path: string, tensors: TinyTensor[], dtype: TinyDtype): Promise<void> {
  const header: Record<string, unknown> = { __metadata__: { format: 'pt' } };
  let end = 0;
  for (const { name, shape } of tensors) {
    const start = end;
    end += shape.reduce((product, size) => product * size, dtype === 'F32' ? 4 : 2);
    header[name] = { dtype, shape, data_offsets: [start, end] };
  }
  const text = JSON.stringify(header);
  const json = Buffer.from(text.padEnd(Math.ceil(text.length / 8) * 8));
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(json.length));

  function* content(): Generator<Uint8Array> {
    yield Buffer.concat([length, json]);
    for (const tensor of tensors) yield encode(tensor.values(), dtype);
  }
  await writeFile(path, content());
}

/** Drops the low bits instead of rounding, which is good enough for random weights. */
function encode(values: Float32Array, dtype: TinyDtype): Uint8Array {
  if (dtype === 'F32') return new Uint8Array(values.buffer);
  const bits = new Uint32Array(values.buffer);
  const halves = new Uint16Array(bits.length);
  for (let i = 0; i < bits.length; i++) halves[i] = dtype === 'BF16' ? bits[i]! >>> 16 : toHalf(bits[i]!);
  return new Uint8Array(halves.buffer);
}

function toHalf(bits: number): number {
  const sign = (bits >>> 16) & 0x8000;
  const exponent = ((bits >>> 23) & 0xff) - 127 + 15;
  return exponent <= 0 ? sign : sign | (exponent << 10) | ((bits >>> 13) & 0x3ff);
}
