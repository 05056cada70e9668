import { GLOBALS } from './floats.js';
import { kKernels } from './k.js';
import { MAX_PAGES } from './layout.js';
import { q8Kernels } from './q8.js';

/** Slipway's own kernels, in WebAssembly's text format with 128-bit vectors. */
export function vectorSource(withK: boolean): string {
  const functions = [...q8Kernels(), ...(withK ? kKernels() : [])].join('\n');
  return `(module (import "host" "memory" (memory 0 ${MAX_PAGES} shared)) ${GLOBALS} ${functions})`;
}
