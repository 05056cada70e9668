import type { ModelFacts } from '../inspection.js';
import type { Architecture, Blueprint, Rearrangement, TensorRule } from './architectures/architecture.js';
import { architectureOf } from './architectures/index.js';
import { Defect, quoted } from './defect.js';
import { aligned, encodeHeader, text, u32, type Metadata, type TensorInfo } from './gguf.js';
import { countOf, isFloatType, type FloatType, type SourceTensor } from './safetensors.js';
import { bytesOf, type Mix, type TensorType } from './tensor-types.js';
import { convertTokenizer, type TokenizerFiles } from './tokenizer.js';

/** All of a checkpoint but its weights. The tensors are in the order in which they are best read. */
export interface Checkpoint extends TokenizerFiles {
  tensors: SourceTensor[];
}

export interface PlannedTensor {
  name: string;
  source: SourceTensor & { dtype: FloatType };
  rearrangement: Rearrangement | undefined;
  type: TensorType;
  /** In the output. A vector has one column. */
  rows: number;
  columns: number;
  /** From the start of the output file. */
  position: number;
}

/** Where every byte of the output comes from. Tensors keep the source's order, so one pass reads and writes both. */
export interface Plan {
  /** The output up to the first tensor that is read from the source. */
  head: Uint8Array;
  tensors: PlannedTensor[];
  size: number;
  facts: Omit<ModelFacts, 'quantization'>;
}

const OUTPUT_SOURCE = 'lm_head.weight';
const OUTPUT_TARGET = 'output.weight';
const QUANTIZATION_VERSION = 2;
const WRONG_CONFIG = 'Use the config.json that was saved with these weights.';

export function planConversion(checkpoint: Checkpoint, mix: Mix): Plan {
  const { architecture, className } = architectureOf(checkpoint.config);
  const blueprint = architecture.blueprint(checkpoint.config);
  const matched = matchTensors(checkpoint.tensors, architecture, blueprint);
  const tokenizer = convertTokenizer(checkpoint, blueprint.vocabularySize);

  const infos: TensorInfo[] = [];
  let dataSize = 0;
  const allot = (name: string, shape: number[], type: TensorType): number => {
    const offset = dataSize;
    infos.push({ name, shape, type, offset });
    dataSize += aligned(bytesOf(type, countOf(shape)));
    return offset;
  };
  const constants = Object.entries(blueprint.constants ?? {}).map(([name, values]) => {
    return { values, offset: allot(name, [values.length], 'F32') };
  });
  const constantsSize = dataSize;
  const own: Metadata = { context_length: u32(blueprint.contextLength), ...blueprint.metadata };
  const shaped = matched.map(({ source, rule: [, name, , rearrangement] }) => {
    return {
      name,
      source,
      rearrangement,
      shape: rearrangement?.type === 'transpose' ? source.shape.toReversed() : source.shape,
    };
  });
  const types = mix.typesOf({ architecture: architecture.name, metadata: own, tensors: shaped });
  const placed = shaped.map(({ shape, ...tensor }, index) => {
    const [rows = 1, columns = 1] = shape;
    const type = types[index]!;
    return { ...tensor, type, rows, columns, offset: allot(tensor.name, shape, type) };
  });

  const metadata: Metadata = {
    'general.architecture': text(architecture.name),
    'general.type': text('model'),
    'general.file_type': u32(mix.fileType),
    'general.quantization_version': u32(QUANTIZATION_VERSION),
    ...Object.fromEntries(Object.entries(own).map(([key, value]) => [`${architecture.name}.${key}`, value])),
    ...tokenizer.metadata,
  };
  const header = encodeHeader(metadata, infos);
  const head = new Uint8Array(header.length + constantsSize);
  head.set(header);
  for (const { values, offset } of constants) head.set(new Uint8Array(values.buffer), header.length + offset);

  const learned = placed.filter(({ name }) => !(blueprint.tied && name === OUTPUT_TARGET));
  return {
    head,
    tensors: placed.map(({ offset, ...tensor }) => ({ ...tensor, position: header.length + offset })),
    size: header.length + dataSize,
    facts: {
      kind: 'chat',
      architecture: className,
      num_parameters: learned.reduce((sum, { rows, columns }) => sum + rows * columns, 0),
      context_length: blueprint.contextLength,
      chat_template: tokenizer.chatTemplate,
      bos_token: tokenizer.bos,
      eos_token: tokenizer.eos,
      cache_bytes_per_token: null,
      scoring: null,
    },
  };
}

/** Pairs each tensor with its line of the table. Nothing may be left over on either side. */
function matchTensors(
  tensors: SourceTensor[],
  { prefix, ignored }: Architecture,
  blueprint: Blueprint,
): { source: PlannedTensor['source']; rule: TensorRule }[] {
  const keyOf = ({ name }: SourceTensor): string => (name.startsWith(prefix) ? name.slice(prefix.length) : name);
  const rules = [...embeddingRules(blueprint, new Set(tensors.map(keyOf))), ...blueprint.tensors];
  const wanted = new Map(rules.map((rule) => [rule[0], rule]));

  const matched = tensors
    .filter(({ name }) => !ignored.test(name))
    .map((tensor) => {
      const { dtype, shape } = tensor;
      const subject = `the tensor ${quoted(tensor.name)} in ${tensor.file}`;
      const rule = wanted.get(keyOf(tensor));
      wanted.delete(keyOf(tensor));
      if (!rule) throw new Defect(`${subject} has no place in the model that config.json describes. ${WRONG_CONFIG}`);
      if (!isFloatType(dtype))
        throw new Defect(`${subject} is ${quoted(dtype)}. Save the weights as F32, F16 or BF16.`);
      const [has, needs] = [shape.join(', '), rule[2].join(', ')];
      if (has !== needs)
        throw new Defect(`${subject} has shape [${has}], but config.json implies [${needs}]. ${WRONG_CONFIG}`);
      return { source: { ...tensor, dtype }, rule };
    });

  const [missing] = wanted.keys();
  if (missing === undefined) return matched;
  const name = missing === OUTPUT_SOURCE ? missing : prefix + missing;
  throw new Defect(`the tensor ${name}, which config.json implies, is missing from the weights. ${WRONG_CONFIG}`);
}

/** A tied checkpoint may keep its one matrix under either name, or under both. */
function embeddingRules({ embedding, tied }: Blueprint, present: Set<string>): TensorRule[] {
  const [source, target, shape] = embedding;
  if (tied && !present.has(OUTPUT_SOURCE)) return [embedding];
  if (tied && !present.has(source)) return [[OUTPUT_SOURCE, target, shape]];
  return [embedding, [OUTPUT_SOURCE, OUTPUT_TARGET, shape]];
}
