import type { FloatType } from '../../../domain/checkpoint/safetensors.js';
import type { TensorType } from '../../../domain/checkpoint/tensor-types.js';
import { isKType, MAX_PAGES, type KType } from './wasm/layout.js';

export interface SharedMemory {
  readonly buffer: SharedArrayBuffer;
}

/** The arguments are addresses in the shared memory. See wasm/q8.ts and wasm/k.ts. */
export type VectorKernels = Record<`largest_${FloatType}`, (from: number, end: number) => number> &
  Record<`Q8_0_${FloatType}`, (from: number, end: number, to: number) => number> &
  Record<`${KType}_${FloatType}`, (from: number, end: number, to: number, work: number) => void>;

// TypeScript declares these only together with the DOM.
declare const WebAssembly: {
  Memory: new (limits: { initial: number; maximum: number; shared: true }) => SharedMemory;
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: VectorKernels };
};

const PAGE_BYTES = 2 ** 16;
const compiled = new Map<boolean, Promise<object>>();

/**
 * A module that can be sent to threads. Those load this file too, and need no assembler. The K kernels double the time
 * that assembling takes, so they are left out unless `types` has one of theirs.
 */
export function compileVectorKernels(types: readonly TensorType[] = []): Promise<object> {
  const withK = types.some(isKType);
  const module = compiled.get(withK) ?? compile(withK);
  compiled.set(withK, module);
  return module;
}

async function compile(withK: boolean): Promise<object> {
  const [{ default: assemble }, { vectorSource }] = await Promise.all([
    import('watr/compile'),
    import('./wasm/index.js'),
  ]);
  return new WebAssembly.Module(assemble(vectorSource(withK)) as Uint8Array);
}

/** Pages that are never touched take no memory. */
export function sharedMemoryOf(bytes: number): SharedMemory {
  const pages = Math.min(Math.ceil(bytes / PAGE_BYTES), MAX_PAGES);
  return new WebAssembly.Memory({ initial: pages, maximum: pages, shared: true });
}

export function vectorKernelsOn(module: object, memory: SharedMemory): VectorKernels {
  return new WebAssembly.Instance(module, { host: { memory } }).exports;
}
