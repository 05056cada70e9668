import type { SafetensorsQuantization } from '../../artifact/quantization.js';
import { Defect, quoted } from '../defect.js';
import { countOf, FLOAT_BYTES, isFloatType, type SourceTensor } from '../safetensors.js';

/** Part of the artifact's name. Raise it with the pins in adapters/tools/packages.ts, or a change to the driver. */
export const COMPRESSOR_VERSION = '0.15.0.1';

/** Neither needs calibration data. A group is a run of weights in a row that share a scale; without one, the row does. */
const SCHEMES = {
  fp8: { scheme: 'FP8_DYNAMIC', bits: 8, group: undefined },
  w4a16: { scheme: 'W4A16', bits: 4, group: 128 },
};

/** The linear layers of Llama and of the families that name theirs alike. */
const PROJECTION = /(^|\.)layers\.\d+\.(self_attn\.(q|k|v|qkv|o)|mlp\.(gate|up|gate_up|down))_proj\.weight$/;
/** Those that vLLM cuts by columns when a model spans several GPUs. */
const CUT_BY_COLUMNS = /\.(o|down)_proj\.weight$/;
const KEPT = /(^|\.)(embed_tokens|lm_head|score)\.weight$/;

export interface Compression {
  /** llm-compressor's name for it. */
  scheme: string;
  /** The tensors to quantize, by name. */
  matrices: Set<string>;
  /** The linear layers that stay as they are. A tied output matrix is one, though it has no tensor. */
  ignore: string[];
  /** Of all tensors afterwards. */
  bytes: number;
  /** Numbers that the count of GPUs must divide, so that no group is cut in two. */
  groupsInRows: number[];
}

export function planCompression(
  tensors: SourceTensor[],
  quantization: Exclude<SafetensorsQuantization, 'none'>,
): Compression {
  const { scheme, bits, group } = SCHEMES[quantization];
  const isMatrix = ({ name, shape }: SourceTensor): boolean => shape.length === 2 && PROJECTION.test(name);
  const matrices = tensors.filter(isMatrix);
  // vLLM would take any other linear layer to be quantized too.
  const other = tensors.find((each) => each.shape.length > 1 && !isMatrix(each) && !KEPT.test(each.name));
  if (other || matrices.length === 0) {
    const found = other ? `it has ${quoted(other.name)}` : 'it has none';
    throw new Defect(
      `${quantization} is for dense models with Llama's layers, and ${found}. Use the quantization none.`,
    );
  }
  const misfit = group && matrices.find(({ shape }) => shape[1]! % group !== 0);
  if (misfit) {
    throw new Defect(
      `${quantization} scales weights in groups of ${group}, which do not divide the ${misfit.shape[1]} columns of ` +
        `${quoted(misfit.name)}. Use the quantization fp8 or none.`,
    );
  }

  const bytesOf = (tensor: SourceTensor): number => {
    const { shape, dtype, start, end } = tensor;
    if (!isMatrix(tensor) || !isFloatType(dtype)) return end - start;
    return countOf(shape) * (bits / 8 + FLOAT_BYTES[dtype] / (group ?? shape[1]!));
  };
  return {
    scheme,
    matrices: new Set(matrices.map(({ name }) => name)),
    ignore: ['lm_head', 'score'],
    bytes: Math.ceil(tensors.reduce((sum, tensor) => sum + bytesOf(tensor), 0)),
    groupsInRows: group
      ? matrices.filter(({ name }) => CUT_BY_COLUMNS.test(name)).map(({ shape }) => shape[1]! / group)
      : [],
  };
}
