import { z } from 'zod';
import { Defect, parseJsonObject, quoted, refuseLfsPointer, type JsonObject } from './defect.js';

export const WEIGHTS_FILE = 'model.safetensors';
export const INDEX_FILE = 'model.safetensors.index.json';

/** The format allows 100 MB, but a header of 50,000 tensors still fits in this. */
const MAX_HEADER_BYTES = 8 * 2 ** 20;
const AGAIN = 'Save or download the checkpoint again.';

export const FLOAT_BYTES = { F32: 4, F16: 2, BF16: 2 } as const;
export type FloatType = keyof typeof FLOAT_BYTES;

export interface SourceTensor {
  name: string;
  file: string;
  dtype: string;
  /** Outermost first. */
  shape: number[];
  /** Where its bytes are in the file. */
  start: number;
  end: number;
}

export type FloatTensor = SourceTensor & { dtype: FloatType };

const size = z.int().nonnegative();
const entry = z.object({ dtype: z.string(), shape: z.array(size).max(8), data_offsets: z.tuple([size, size]) });
const index = z.object({ weight_map: z.record(z.string(), z.string()) });

export function isFloatType(dtype: string): dtype is FloatType {
  return Object.hasOwn(FLOAT_BYTES, dtype);
}

export function countOf(shape: readonly number[]): number {
  return shape.reduce((product, length) => product * length, 1);
}

/** Where the header ends and the data starts, from the file's first bytes. */
export function headerEndOf(file: string, start: Uint8Array): number {
  refuseLfsPointer(file, start);
  if (start.length < 8) throw cutOff(file);
  const length = new DataView(start.buffer, start.byteOffset).getBigUint64(0, true);
  if (length > MAX_HEADER_BYTES) {
    throw new Defect(`${file} is not a safetensors file: it claims a header of ${length} bytes. ${AGAIN}`);
  }
  return 8 + Number(length);
}

/** The tensors in the order of their bytes. `fileSize` is undefined where a server does not tell it. */
export function parseHeader(file: string, start: Uint8Array, fileSize: number | undefined): SourceTensor[] {
  const dataStart = headerEndOf(file, start);
  if (start.length < dataStart) throw cutOff(file);
  const { __metadata__, ...entries } = parseJsonObject(`the header of ${file}`, start.subarray(8, dataStart));
  const lie = (what: string): Defect => new Defect(`${file} has a damaged header: ${what}. ${AGAIN}`);

  const tensors = Object.entries(entries).map(([name, json]): SourceTensor => {
    const { data } = entry.safeParse(json);
    if (!data || data.data_offsets[1] < data.data_offsets[0]) throw lie(`the entry of ${quoted(name)} is malformed`);
    const { dtype, shape, data_offsets: offsets } = data;
    const bytes = offsets[1] - offsets[0];
    if (isFloatType(dtype) && bytes !== countOf(shape) * FLOAT_BYTES[dtype]) {
      throw lie(`${quoted(name)} is ${dtype} of shape [${shape.join(', ')}], but has ${bytes} bytes`);
    }
    return { name, file, dtype, shape, start: dataStart + offsets[0], end: dataStart + offsets[1] };
  });

  let end = dataStart;
  let covered = dataStart;
  for (const tensor of tensors.sort((a, b) => a.start - b.start || a.end - b.end)) {
    if (tensor.start < end) throw lie(`${quoted(tensor.name)} overlaps another tensor`);
    end = tensor.end;
    covered += tensor.end - tensor.start;
  }
  if (fileSize !== undefined && fileSize < end) throw cutOff(file, ` at ${fileSize} of ${end} bytes`);
  // The format allows no gaps, so one means that an offset or the header's length is wrong.
  const spare = (fileSize ?? end) - covered;
  if (spare > 0) throw lie(`${spare} bytes belong to no tensor`);
  return tensors;
}

/** The shard that holds each tensor. */
export function parseIndex(json: JsonObject): Map<string, string> {
  const shards = new Map(Object.entries(index.safeParse(json).data?.weight_map ?? {}));
  if (shards.size === 0) throw new Defect(`${INDEX_FILE} has no weight_map of tensors to files. ${AGAIN}`);
  for (const file of new Set(shards.values())) {
    if (/[\\\p{C}]/u.test(file) || file.split('/').some((step) => ['', '.', '..'].includes(step))) {
      throw new Defect(`${INDEX_FILE} names ${quoted(file)}, which lies outside the checkpoint. ${AGAIN}`);
    }
  }
  return shards;
}

export function cutOff(file: string, where = ''): Defect {
  return new Defect(`${file} is cut off${where}. If it is still being written, wait for it. Otherwise copy it again.`);
}
