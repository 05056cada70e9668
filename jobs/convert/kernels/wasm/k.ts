import { TENSOR_TYPES } from '../../../../domain/checkpoint/tensor-types.js';
import { FORMATS, WITH_CONSTANTS, type Format } from './floats.js';
import { kBlocks } from './k-blocks.js';
import { K_TYPES, WEIGHTS, type KType } from './layout.js';
import { transpose } from './rows.js';
import { searchSymmetric } from './search-symmetric.js';
import { searchWithMin } from './search-with-min.js';
import { advance, get, int, load, store, walk } from '../../../../adapters/system/wasm-text.js';

// `TYPE_DTYPE(from, end, to, work)` quantizes whole blocks of finite weights, and overwrites WORK_BYTES at `work`.

/** A call for each block lets V8 change to its optimized code, which it never does in the middle of a loop. */
function kernel(type: KType, dtype: string, format: Format): string {
  const { block, bytes } = TENSOR_TYPES[type];
  const lanes = format.bits === 32 ? load('from', 0) : `(i32x4.shl (v128.load16x4_u ${get('from')}) ${int(16)})`;
  const widen = `${store('weights', WEIGHTS, format.widen(lanes))} ${advance('from', format.bits / 2)}`;
  return `
    (func (export "${type}_${dtype}") (param $from i32) (param $end i32) (param $to i32) (param $work i32)
      (local $weights i32) ${WITH_CONSTANTS}
      (block $done
        (loop $next
          (br_if $done (i32.ge_u ${get('from')} ${get('end')}))
          ${walk('weights', block / 4, 16, widen)}
          (call $${type} ${get('work')} ${get('to')})
          ${advance('to', bytes)}
          (br $next))))`;
}

export const kKernels = (): string[] => [
  transpose(16),
  transpose(32),
  searchWithMin(),
  searchSymmetric(),
  ...kBlocks(),
  ...K_TYPES.flatMap((type) => Object.entries(FORMATS).map(([dtype, format]) => kernel(type, dtype, format))),
];
