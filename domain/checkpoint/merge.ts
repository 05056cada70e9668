import type { SourceTensor } from './safetensors.js';

/** One safetensors file, made of tensors from any number of others. */
export interface Merged {
  /** The file up to its first tensor. */
  head: Uint8Array;
  /** In the order given, each with its place from the file's start. */
  tensors: { source: SourceTensor; position: number }[];
  size: number;
}

/** The widest element. */
const ALIGNMENT = 8;

export function mergeTensors(sources: SourceTensor[]): Merged {
  // The format allows no padding, and a reader maps each tensor in place. So those of an odd length go last.
  const evenness = ({ start, end }: SourceTensor): number =>
    [ALIGNMENT, 4, 2, 1].find((width) => (end - start) % width === 0)!;
  const offsets = new Map<SourceTensor, [number, number]>();
  let length = 0;
  for (const source of sources.toSorted((a, b) => evenness(b) - evenness(a))) {
    offsets.set(source, [length, (length += source.end - source.start)]);
  }

  const entries = [...offsets].map(([{ name, dtype, shape }, data_offsets]) => [name, { dtype, shape, data_offsets }]);
  const json = Buffer.from(JSON.stringify({ __metadata__: { format: 'pt' }, ...Object.fromEntries(entries) }));
  const head = Buffer.alloc(8 + Math.ceil(json.length / ALIGNMENT) * ALIGNMENT, ' ');
  head.writeBigUInt64LE(BigInt(head.length - 8));
  json.copy(head, 8);
  const tensors = sources.map((source) => ({ source, position: head.length + offsets.get(source)![0] }));
  return { head, tensors, size: head.length + length };
}
