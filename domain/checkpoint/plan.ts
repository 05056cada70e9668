import { partLayoutOf } from '../artifact/manifest.js';
import type { ModelFacts } from './inspection.js';
import type { ModelLayout, HeadLayer, Rearrangement } from './architectures/architecture.js';
import { architectureOf, embedderClassOf, type ModelClass } from './architectures/index.js';
import { kindOf, scoringOf } from './classifier.js';
import { Defect, orUnknown, UnknownToSlipway } from './defect.js';
import { contextOfEmbedder, type Embedder } from './embedder.js';
import { shortContextOf } from './facts.js';
import { aligned, encodeHeader, prefixed, text, u32, type Metadata, type TensorInfo } from './gguf.js';
import { matchTensors, OUTPUT_TARGET, type Matched } from './match.js';
import { inReadingOrder } from './reading-order.js';
import { countOf, type FloatTensor, type SourceTensor } from './safetensors.js';
import { bytesOf, type Mix, type ModelOutline, type TensorType } from './tensor-types.js';
import { convertTokenizer, type ConvertedTokenizer, type TokenizerFiles } from './tokenizer/tokenizer.js';

/** All of a checkpoint but its weights. The tensors are in the order in which they are best read. */
export interface Checkpoint extends TokenizerFiles {
  tensors: SourceTensor[];
  /** The files that the artifact keeps beside its model. */
  sideFiles: Map<string, Uint8Array>;
  embedder?: Embedder;
}

/** Every row twice: as it is, then moved from the first row of `segments` to the second. See `ClassifierScoring`. */
export interface SecondSegment {
  type: 'second-segment';
  segments: FloatTensor;
}

/** A tensor of the output, or one expert's matrix in a stack that has this name. */
export interface PlannedTensor {
  name: string;
  source: FloatTensor;
  rearrangement: Rearrangement | SecondSegment | undefined;
  type: TensorType;
  /** In the output. A vector has one column. */
  rows: number;
  columns: number;
  /** From the start of the output file. */
  position: number;
  /** With the padding that follows it. */
  length: number;
}

export interface PlannedLayer {
  weight: FloatTensor;
  bias: FloatTensor | undefined;
  activation: HeadLayer['activation'];
}

/** Where every byte of the output comes from. Tensors keep the source's order, so one pass reads and writes both. */
export interface ConversionPlan {
  /** The output up to the first tensor that is read from the source. */
  head: Uint8Array;
  tensors: PlannedTensor[];
  size: number;
  /** The embedding, and an output matrix that is left out because it is taken for a copy of that. */
  twins: [FloatTensor, FloatTensor] | undefined;
  facts: Omit<ModelFacts, 'quantization'>;
  sideFiles: Map<string, Uint8Array>;
  /** What goes into a classifier's `head.json`. */
  scoringLayers: PlannedLayer[] | undefined;
}

type ShapedTensor = Pick<PlannedTensor, 'name' | 'source' | 'rearrangement'> & { shape: number[] };

const QUANTIZATION_VERSION = 2;
const POOLING_TYPES = { mean: 1, cls: 2, last: 3 };

export function planConversion(checkpoint: Checkpoint, mix: Mix): ConversionPlan {
  const modelClass = (checkpoint.embedder ? embedderClassOf : architectureOf)(checkpoint.config);
  try {
    return planModel(checkpoint, modelClass, mix);
  } catch (error) {
    // llama.cpp's converter would drop the head.
    throw error instanceof UnknownToSlipway && modelClass.kind !== 'chat' ? new Defect(error.message) : error;
  }
}

function planModel(checkpoint: Checkpoint, { architecture, className, kind }: ModelClass, mix: Mix): ConversionPlan {
  const { config, embedder } = checkpoint;
  // An embedding model reads one text, and has no use for BERT's pooler.
  const layout = { ...architecture.layout(config), ...(embedder && { segments: undefined }) };
  const saved = embedder ? checkpoint.tensors.filter(({ name }) => !/(^|\.)pooler\./.test(name)) : checkpoint.tensors;
  const [size, hidden] = layout.embedding[2] as [number, number];
  const offset = layout.segments ? size : null;
  const scoring = embedder?.scoring ?? (kind === 'chat' ? null : scoringOf(config, architecture.pooling, offset));
  const layers = scoring && !embedder ? architecture.head(hidden, scoring.labels.length) : undefined;
  const matched = matchTensors(saved, architecture, layout, embedder ? [] : layers);
  const convert = (): ConvertedTokenizer =>
    convertTokenizer(checkpoint, { size, paddedSize: size + (offset ?? 0), writes: !scoring });
  const tokenizer = architecture.lenient ? orUnknown(convert) : convert();

  const own: Metadata = {
    context_length: u32(layout.contextLength),
    ...layout.metadata,
    ...(scoring && { pooling_type: u32(POOLING_TYPES[scoring.pooling]) }),
  };
  const metadata: Metadata = {
    'general.architecture': text(architecture.name),
    'general.type': text('model'),
    'general.file_type': u32(mix.fileType),
    'general.quantization_version': u32(QUANTIZATION_VERSION),
    ...prefixed(architecture.name, own),
    ...prefixed('tokenizer.ggml', layout.tokenizerMetadata ?? {}),
    ...tokenizer.metadata,
  };
  const tensors = shapesOf(matched, layout);
  const stacks = stacksOf(tensors);
  const types = mix.typesOf({ architecture: architecture.name, metadata: own, tensors: stacks });
  const { spare } = matched;
  const copy = spare ?? (layout.tied ? tensors.find(({ name }) => name === OUTPUT_TARGET)?.source : undefined);
  const learned = [...matched.sources.values()].filter((source) => source !== copy);

  return {
    ...layOut(metadata, layout.constants ?? {}, tensors, stacks, types),
    twins: spare && [matched.sources.get(layout.embedding[0])!, spare],
    sideFiles: checkpoint.sideFiles,
    scoringLayers: layers?.map(({ name, activation }) => ({
      weight: matched.sources.get(`${name}.weight`)!,
      bias: matched.sources.get(`${name}.bias`),
      activation,
    })),
    facts: {
      kind: kindOf(scoring),
      architecture: className,
      num_parameters: learned.reduce((sum, { shape }) => sum + countOf(shape), 0),
      context_length: embedder
        ? contextOfEmbedder(embedder, checkpoint.tokenizerConfig, layout.contextLength)
        : layout.contextLength,
      short_context: shortContextOf(config),
      ...checkpoint.template,
      bos_token: tokenizer.bos,
      eos_token: tokenizer.eos,
      special_tokens: tokenizer.specialTokens,
      cache_bytes_per_token: layout.cacheBytesPerToken,
      scoring,
      ...(tokenizer.textRules && { text_rules: tokenizer.textRules }),
    },
  };
}

function shapesOf({ backbone, sources }: Matched, layout: ModelLayout): ShapedTensor[] {
  const segments = sources.get(layout.segments ?? '');
  return backbone.map(({ source, rule }) => {
    const [, name, shape, rearrangement] = rule;
    if (segments && rule === layout.embedding) {
      return { name, source, rearrangement: { type: 'second-segment', segments }, shape: [2 * shape[0]!, shape[1]!] };
    }
    return { name, source, rearrangement, shape: rearrangement?.type === 'transpose' ? shape.toReversed() : shape };
  });
}

/** The output's tensors, in the order in which the source begins them. */
function stacksOf(tensors: ShapedTensor[]): ModelOutline['tensors'] {
  const shapes = new Map(
    tensors.map(({ name, shape, rearrangement: how }) => [name, how?.type === 'stack' ? [how.count, ...shape] : shape]),
  );
  return [...shapes].map(([name, shape]) => ({ name, shape }));
}

function layOut(
  metadata: Metadata,
  constants: Record<string, Float32Array>,
  tensors: ShapedTensor[],
  stacks: ModelOutline['tensors'],
  types: TensorType[],
): Pick<ConversionPlan, 'head' | 'tensors' | 'size'> {
  const infos: TensorInfo[] = [];
  let dataSize = 0;
  const allot = (name: string, shape: number[], type: TensorType): number => {
    const offset = dataSize;
    infos.push({ name, shape, type, offset });
    dataSize += aligned(bytesOf(type, countOf(shape)));
    return offset;
  };
  const vectors = Object.entries(constants).map(([name, values]) => {
    return { values, offset: allot(name, [values.length], 'F32') };
  });
  const constantsSize = dataSize;
  const places = new Map(
    stacks.map(({ name, shape }, index) => {
      const type = types[index]!;
      return [name, { type, start: allot(name, shape, type), end: dataSize }];
    }),
  );

  const header = encodeHeader(metadata, infos);
  const head = constantsSize > 0 ? Buffer.concat([header], header.length + constantsSize) : header;
  for (const { values, offset } of vectors) head.set(new Uint8Array(values.buffer), header.length + offset);
  const placed = tensors.map(({ shape: [rows = 1, columns = 1], ...tensor }): PlannedTensor => {
    const { type, start, end } = places.get(tensor.name)!;
    const { index, count } = tensor.rearrangement?.type === 'stack' ? tensor.rearrangement : { index: 0, count: 1 };
    const bytes = bytesOf(type, rows * columns);
    const offset = start + index * bytes;
    return {
      ...tensor,
      type,
      rows,
      columns,
      position: header.length + offset,
      length: index === count - 1 ? end - offset : bytes,
    };
  });
  const size = header.length + dataSize;
  return { head, tensors: inReadingOrder(placed, partLayoutOf(size).partSize), size };
}
