import type { Architecture, ModelLayout, HeadLayer, TensorRule } from './architectures/architecture.js';
import { Defect, quoted } from './defect.js';
import { isFloatType, type FloatTensor, type SourceTensor } from './safetensors.js';

const OUTPUT_SOURCE = 'lm_head.weight';
export const OUTPUT_TARGET = 'output.weight';
const WRONG_CONFIG = 'Use the config.json that was saved with these weights.';

export interface Matched {
  /** The tensors of the GGUF file, in the source's order. */
  backbone: { source: FloatTensor; rule: TensorRule }[];
  /** Those and the head's, by their names in the table. */
  sources: Map<string, FloatTensor>;
  /** An output matrix that the engine has no place for. */
  spare?: FloatTensor;
}

/** Pairs each tensor with its line of the table. Nothing may be left over on either side. */
export function matchTensors(
  tensors: SourceTensor[],
  architecture: Architecture,
  layout: ModelLayout,
  head: HeadLayer[] | undefined,
): Matched {
  const { prefix, ignored } = architecture;
  const unprefixed = (name: string): string => (name.startsWith(prefix) ? name.slice(prefix.length) : name);
  const keyOf = ({ name }: SourceTensor): string =>
    unprefixed(architecture.rename?.(name) ?? name)
      // The names of the first BERT checkpoints.
      .replace(/LayerNorm\.gamma$/, 'LayerNorm.weight')
      .replace(/LayerNorm\.beta$/, 'LayerNorm.bias');
  const embeddings = head ? [layout.embedding] : embeddingRules(layout, new Set(tensors.map(keyOf)));
  const rules = new Map([...embeddings, ...layout.tensors].map((rule) => [rule[0], rule]));
  const shapes = new Map([...rules].map(([key, [, , shape]]) => [key, shape]));
  for (const { name, shape, biased } of head ?? []) {
    shapes.set(`${name}.weight`, shape);
    if (biased) shapes.set(`${name}.bias`, [shape[0]]);
  }

  const matched: Matched = { backbone: [], sources: new Map() };
  for (const tensor of piecesOf(tensors, architecture)) {
    const key = keyOf(tensor);
    // A classifier may still carry the output matrix of the model that it was made from.
    if (ignored.test(tensor.name) || (head && key === OUTPUT_SOURCE)) continue;
    if (!shapes.has(key)) refusePrefix(tensor, [...shapes.keys()], prefix);
    const source = checked(tensor, matched.sources.has(key) ? undefined : shapes.get(key));
    const rule = rules.get(key);
    matched.sources.set(key, source);
    if (layout.alwaysTied && rule?.[1] === OUTPUT_TARGET) matched.spare = source;
    else if (rule) matched.backbone.push({ source, rule });
  }

  const missing = [...shapes.keys()].find((key) => !matched.sources.has(key));
  if (missing === undefined) return matched;
  const name = rules.has(missing) && missing !== OUTPUT_SOURCE ? prefix + missing : missing;
  throw new Defect(`the tensor ${name}, which config.json implies, is missing from the weights. ${WRONG_CONFIG}`);
}

function* piecesOf(tensors: SourceTensor[], architecture: Architecture): Generator<SourceTensor> {
  for (const tensor of tensors) yield* architecture.split?.(tensor) ?? [tensor];
}

/** The usual wrappers' names are gone by now, but a trainer's own module may hold the model under any name. */
function refusePrefix({ name, file }: SourceTensor, keys: string[], usual: string): void {
  const key = keys.find((each) => name.endsWith(`.${each === OUTPUT_SOURCE ? each : usual + each}`));
  if (key === undefined) return;
  throw new Defect(
    `the tensor ${quoted(name)} in ${file} has a prefix that transformers does not give it. ` +
      'Call save_pretrained on the model itself, and not on what the trainer wrapped it in.',
  );
}

function checked(tensor: SourceTensor, wanted: number[] | undefined): FloatTensor {
  const { dtype, shape } = tensor;
  const fault = (what: string): Defect => new Defect(`the tensor ${quoted(tensor.name)} in ${tensor.file} ${what}`);
  if (!wanted) throw fault(`has no place in the model that config.json describes. ${WRONG_CONFIG}`);
  if (!isFloatType(dtype)) throw fault(`is ${quoted(dtype)}. Save the weights as F32, F16 or BF16.`);
  const has = shape.join(', ');
  const needs = wanted.join(', ');
  if (has !== needs) throw fault(`has shape [${has}], but config.json implies [${needs}]. ${WRONG_CONFIG}`);
  return { ...tensor, dtype };
}

/** A tied checkpoint may keep its one matrix under either name, or under both. */
function embeddingRules({ embedding, tied }: ModelLayout, present: Set<string>): TensorRule[] {
  const [source, target, shape] = embedding;
  if (tied && !present.has(OUTPUT_SOURCE)) return [embedding];
  if (tied && !present.has(source)) return [[OUTPUT_SOURCE, target, shape]];
  return [embedding, [OUTPUT_SOURCE, OUTPUT_TARGET, shape]];
}
