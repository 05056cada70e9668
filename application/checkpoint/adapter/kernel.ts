import type { FloatType } from '../../../domain/checkpoint/safetensors.js';
import { kernelSource } from './kernel-source.js';

type Half = Exclude<FloatType, 'F32'>;

/** The arguments are addresses in `memory`. See kernel-source.ts. */
export type Kernel = Record<`${'widen' | 'narrow'}_${Half}`, (from: number, end: number, to: number) => number> & {
  add_product(to: number, rowBytes: number, left: number, right: number, rank: number): void;
  sum_squares(from: number, end: number): number;
  scale(from: number, end: number, factor: number): void;
  memory: { buffer: ArrayBuffer; grow(pages: number): void };
};

// TypeScript declares these only together with the DOM.
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object) => { exports: Kernel };
};

const PAGE_BYTES = 2 ** 16;
/** The kernels finish a vector that an area ends in. This also keeps each area on a cache line. */
const SLACK_BYTES = 64;
let compiled: Promise<object> | undefined;

export async function startKernel(): Promise<Kernel> {
  compiled ??= import('watr/compile').then(
    ({ default: assemble }) => new WebAssembly.Module(assemble(kernelSource()) as Uint8Array),
  );
  return new WebAssembly.Instance(await compiled).exports;
}

/** Divides the kernel's memory into areas of so many floats. Earlier areas are void. */
export function areasIn<Name extends string>(
  { memory }: Kernel,
  lengths: Record<Name, number>,
): Record<Name, Float32Array> {
  let end = 0;
  const places = Object.entries<number>(lengths).map(([name, length]) => {
    const start = end;
    end += (Math.ceil((4 * length) / SLACK_BYTES) + 1) * SLACK_BYTES;
    return { name, start, length };
  });
  if (end > memory.buffer.byteLength) memory.grow(Math.ceil((end - memory.buffer.byteLength) / PAGE_BYTES));
  const areas = places.map(({ name, start, length }) => [name, new Float32Array(memory.buffer, start, length)]);
  return Object.fromEntries(areas) as Record<Name, Float32Array>;
}

export function bytesIn({ buffer, byteOffset }: Float32Array, length: number, start = 0): Buffer {
  return Buffer.from(buffer, byteOffset + start, length);
}

export function lengthOf(kernel: Kernel, { byteOffset, byteLength }: Float32Array): number {
  return Math.sqrt(kernel.sum_squares(byteOffset, byteOffset + byteLength));
}

export function giveLength(kernel: Kernel, values: Float32Array, length: number): void {
  kernel.scale(values.byteOffset, values.byteOffset + values.byteLength, length / lengthOf(kernel, values));
}

/** `from` must be in the kernel's memory too. */
export function widen(kernel: Kernel, type: FloatType, from: Buffer, to: Float32Array): void {
  if (type === 'F32') from.copy(bytesIn(to, from.length));
  else kernel[`widen_${type}`](from.byteOffset, from.byteOffset + from.length, to.byteOffset);
}
