import type { FloatType } from '../../../domain/checkpoint/safetensors.js';
import { MAX_PAGES, vectorSource } from './vector-source.js';

export interface SharedMemory {
  readonly buffer: SharedArrayBuffer;
}

/** The arguments are addresses in the shared memory. See vector-source.ts. */
export type VectorKernels = Record<`largest_${FloatType}`, (from: number, end: number) => number> &
  Record<`q8_0_${FloatType}`, (from: number, end: number, to: number) => number>;

// TypeScript declares these only together with the DOM.
declare const WebAssembly: {
  Memory: new (limits: { initial: number; maximum: number; shared: true }) => SharedMemory;
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: VectorKernels };
};

const PAGE_BYTES = 2 ** 16;
let compiled: Promise<object> | undefined;

/** A module that can be sent to threads. Those load this file too, and need no assembler. */
export function compileVectorKernels(): Promise<object> {
  return (compiled ??= import('watr/compile').then(
    ({ default: assemble }) => new WebAssembly.Module(assemble(vectorSource()) as Uint8Array),
  ));
}

/** Pages that are never touched take no memory. */
export function sharedMemoryOf(bytes: number): SharedMemory {
  const pages = Math.min(Math.ceil(bytes / PAGE_BYTES), MAX_PAGES);
  return new WebAssembly.Memory({ initial: pages, maximum: pages, shared: true });
}

export function vectorKernelsOn(module: object, memory: SharedMemory): VectorKernels {
  return new WebAssembly.Instance(module, { host: { memory } }).exports;
}
