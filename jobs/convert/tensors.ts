import { availableParallelism } from 'node:os';
import { aligned } from '../../domain/checkpoint/gguf.js';
import type { Plan, PlannedTensor } from '../../domain/checkpoint/plan.js';
import { FLOAT_BYTES } from '../../domain/checkpoint/safetensors.js';
import { bytesOf } from '../../domain/checkpoint/tensor-types.js';
import type { Cursor } from './cursor.js';
import type { Kernels } from './ggml.js';
import type { Output } from './parts.js';
import { floatTypeOf, RowReader } from './rows.js';
import { Buffers, Tasks } from './tasks.js';

const CHUNK_WEIGHTS = 2 ** 19;
/** Each chunk under way holds about 4 MB. */
const MAX_CHUNKS_AT_ONCE = 24;

/** Whole rows of one tensor, and where they go. `length` includes the padding after a tensor's last row. */
interface Chunk {
  tensor: PlannedTensor;
  firstRow: number;
  rows: number;
  position: number;
  length: number;
}

/** Reads chunks in the source's order, and quantizes several at once while it reads on. */
export async function writePlan(plan: Plan, cursor: Cursor, kernels: Kernels, output: Output): Promise<void> {
  const largest = Math.max(...plan.tensors.map((tensor) => rowsPerChunk(tensor) * tensor.columns));
  const buffers = new Buffers(aligned(largest * FLOAT_BYTES.F32));
  const rows = new RowReader(cursor);
  const tasks = new Tasks(Math.min(availableParallelism() + 1, MAX_CHUNKS_AT_ONCE));

  const encode = async ({ tensor, rows, position, length }: Chunk, raw: Buffer): Promise<void> => {
    const { type, columns } = tensor;
    const dtype = floatTypeOf(tensor);
    const spare = buffers.take();
    // Once widened, the raw values are not needed, and their buffer takes the result.
    const [floats, result] = dtype === 'F32' ? [raw, spare] : [spare, raw];
    if (dtype !== 'F32') await kernels.widen(dtype, raw, floats, rows * columns);
    await kernels.quantize(type, floats, result, rows, columns);
    await output.write(position, result.fill(0, bytesOf(type, rows * columns), length).subarray(0, length));
    buffers.giveBack(raw, spare);
  };

  await output.write(0, plan.head);
  try {
    for (const chunk of chunksOf(plan)) {
      if (!output.needs(chunk.position, chunk.length)) continue;
      const raw = buffers.take();
      await rows.read(chunk, raw);
      await tasks.start(() => encode(chunk, raw));
    }
    await tasks.finish();
  } finally {
    await tasks.settle();
  }
}

function rowsPerChunk({ rearrangement, rows, columns }: PlannedTensor): number {
  const group = rearrangement?.type === 'interleave' ? rearrangement.headSize : 1;
  return Math.min(rows, group * Math.max(1, Math.floor(CHUNK_WEIGHTS / (group * columns))));
}

function* chunksOf(plan: Plan): Generator<Chunk> {
  for (const tensor of plan.tensors) {
    const rowBytes = bytesOf(tensor.type, tensor.columns);
    const step = rowsPerChunk(tensor);
    for (let firstRow = 0; firstRow < tensor.rows; firstRow += step) {
      const rows = Math.min(step, tensor.rows - firstRow);
      const start = firstRow * rowBytes;
      const end = firstRow + rows === tensor.rows ? aligned(tensor.rows * rowBytes) : start + rows * rowBytes;
      yield { tensor, firstRow, rows, position: tensor.position + start, length: end - start };
    }
  }
}
