import { Defect, quoted } from '../../domain/checkpoint/defect.js';
import type { ConversionPlan, PlannedTensor } from '../../domain/checkpoint/plan.js';
import type { FloatTensor } from '../../domain/checkpoint/safetensors.js';
import { bytesOf } from '../../domain/checkpoint/tensor-types.js';
import type { Cursor } from '../../adapters/source/cursor.js';
import { parallelismFor, Kernels, type Parallelism, type Flaw, type Slot } from './kernels/index.js';
import type { Output } from './parts.js';
import { digestOf, floatTypeOf, RowReader } from './rows.js';
import { Tasks } from './tasks.js';

/** Whole rows of one tensor, and where they go. `length` includes the padding after a tensor's last row. */
interface Chunk {
  tensor: PlannedTensor;
  firstRow: number;
  rows: number;
  position: number;
  length: number;
}

/** Reads chunks in the source's order, and quantizes several at once while it reads on. */
export async function writePlan(
  plan: ConversionPlan,
  cursor: Cursor,
  ggmlLibrary: string,
  output: Output,
): Promise<void> {
  if (plan.twins) await refuseUnlike(plan.twins, cursor);
  const parallelism = parallelismFor(plan.tensors.map((tensor) => ({ dtype: floatTypeOf(tensor), type: tensor.type })));
  const largest = plan.tensors.reduce((most, it) => Math.max(most, rowsPerChunk(it, parallelism) * it.columns), 0);
  const types = plan.tensors.map(({ type }) => type);
  const kernels = await Kernels.start(ggmlLibrary, parallelism, largest, types);
  const rows = new RowReader(cursor);
  // One slot is always being read into.
  const tasks = new Tasks(parallelism.slots - 1);

  const encode = async ({ tensor, rows, position, length }: Chunk, slot: Slot): Promise<void> => {
    const count = rows * tensor.columns;
    const flaw = await kernels.encode(slot, floatTypeOf(tensor), tensor.type, count);
    if (flaw) throw flawed(tensor, flaw);
    await output.write(position, slot.result.fill(0, bytesOf(tensor.type, count), length).subarray(0, length));
    kernels.giveBack(slot);
  };

  try {
    await output.write(0, plan.head);
    for (const chunk of chunksOf(plan, parallelism)) {
      if (!output.needs(chunk.position, chunk.length)) continue;
      const slot = kernels.take();
      await rows.read(chunk, slot.raw);
      await tasks.start(() => encode(chunk, slot));
    }
    await tasks.finish();
  } finally {
    await tasks.settle();
    await kernels.stop();
  }
}

async function refuseUnlike([embedding, output]: [FloatTensor, FloatTensor], cursor: Cursor): Promise<void> {
  const type = embedding.dtype === output.dtype ? output.dtype : 'F32';
  if ((await digestOf(cursor, embedding, type)) === (await digestOf(cursor, output, type))) return;
  throw new Defect(
    `the tensor ${quoted(output.name)} differs from ${quoted(embedding.name)}, and the engines run this architecture ` +
      'with one matrix for both. Train it with the two tied.',
  );
}

function flawed({ source, type }: PlannedTensor, flaw: Flaw): Defect {
  const subject = `the tensor ${quoted(source.name)} in ${source.file} holds`;
  if (flaw === 'too large') {
    const advice = type === 'BF16' ? 'Use an earlier checkpoint.' : 'Use the quantization bf16, which has the range.';
    return new Defect(`${subject} a weight that is too large for ${type}. ${advice}`);
  }
  const weight = flaw === 'nan' ? 'a NaN' : 'an infinite weight';
  return new Defect(`${subject} ${weight}. Training diverged or the file is damaged: use an earlier checkpoint.`);
}

function rowsPerChunk({ rearrangement, rows, columns }: PlannedTensor, { chunkWeights }: Parallelism): number {
  const group = rearrangement?.type === 'interleave' ? rearrangement.headSize : 1;
  return Math.min(rows, group * Math.max(1, Math.floor(chunkWeights / (group * columns))));
}

function* chunksOf(plan: ConversionPlan, parallelism: Parallelism): Generator<Chunk> {
  for (const tensor of plan.tensors) {
    const rowBytes = bytesOf(tensor.type, tensor.columns);
    const step = rowsPerChunk(tensor, parallelism);
    for (let firstRow = 0; firstRow < tensor.rows; firstRow += step) {
      const rows = Math.min(step, tensor.rows - firstRow);
      const start = firstRow * rowBytes;
      const end = firstRow + rows === tensor.rows ? tensor.length : start + rows * rowBytes;
      yield { tensor, firstRow, rows, position: tensor.position + start, length: end - start };
    }
  }
}
