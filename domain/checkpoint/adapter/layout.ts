// A merged model's tensors as safetensors files: one for each real file that they start from, and in that file's order.
import { mergeTensors } from '../merge.js';
import { countOf, FLOAT_BYTES, isFloatType, type FloatType, type SourceTensor } from '../safetensors.js';
import type { MergedTensor, Side } from './weights.js';

/** The type of the weights that an adapter changes: F32 for a quantizer to round, or else the base's own. */
export type MergedType = 'F32' | 'base';

export interface PlacedTensor {
  tensor: MergedTensor;
  /** Undefined if its bytes are passed on as they are. */
  computedAs: FloatType | undefined;
  start: number;
  end: number;
}

export interface MergedFile {
  side: Side;
  head: Uint8Array;
  tensors: PlacedTensor[];
  size: number;
}

/** The type of a checkpoint's largest tensor. */
export function mainTypeOf(tensors: SourceTensor[]): FloatType {
  const bySize = tensors.toSorted((a, b) => countOf(b.shape) - countOf(a.shape));
  return bySize.map(({ dtype }) => dtype).find(isFloatType) ?? 'F32';
}

/** A file's name is such as "the base's model.safetensors", so a message about a tensor says whose it is. */
export function layOut(tensors: MergedTensor[], type: MergedType, baseType: FloatType): Map<string, MergedFile> {
  const groups = new Map<string, MergedTensor[]>();
  for (const tensor of tensors.toSorted((a, b) => a.weight.start - b.weight.start)) {
    const name = `the ${tensor.side}'s ${tensor.weight.file}`;
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name)!.push(tensor);
  }

  const computedTypeOf = ({ side, weight, twins, lowRank, addend, tokens }: MergedTensor): FloatType | undefined => {
    const own = weight.dtype as FloatType;
    const isChanged = (lowRank ?? addend ?? tokens) !== undefined;
    const wanted = type === 'F32' ? (isChanged ? type : own) : side === 'base' ? own : baseType;
    return isChanged || wanted !== own || twins?.length ? wanted : undefined;
  };
  const fileOf = (group: MergedTensor[]): MergedFile => {
    const types = group.map(computedTypeOf);
    const merged = mergeTensors(
      group.map(({ name, shape, weight }, index) => {
        const dtype = types[index];
        return { ...weight, name, ...(dtype && { shape, dtype, start: 0, end: countOf(shape) * FLOAT_BYTES[dtype] }) };
      }),
    );
    const placed = merged.tensors.map(({ source, position }, index) => {
      const end = position + source.end - source.start;
      return { tensor: group[index]!, computedAs: types[index], start: position, end };
    });
    return { ...merged, side: group[0]!.side, tensors: placed.sort((a, b) => a.start - b.start) };
  };
  return new Map([...groups].map(([name, group]) => [name, fileOf(group)]));
}
