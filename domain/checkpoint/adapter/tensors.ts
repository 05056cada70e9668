// What the names in an adapter's file mean.
import { Defect, quoted } from '../defect.js';
import { isFloatType, type FloatTensor, type SourceTensor } from '../safetensors.js';
import { unwrappedTensors } from '../wrappers.js';
import { ADAPTER_WEIGHTS_FILE } from './files.js';

type Role = 'a' | 'b' | 'bias' | 'magnitude' | 'tokens';

/** What PEFT added to one of the model's modules. */
export interface AdaptedModule extends Partial<Record<Role, FloatTensor>> {
  name: string;
  isEmbedding: boolean;
}

/** One of the model's own parameters, saved whole. */
export interface SavedParameter {
  name: string;
  /** What the trained model computes with. PEFT writes some under several names. */
  used: FloatTensor[];
  /** What one of `modules_to_save` was copied from. Only a module that is tied to it still uses that. */
  original?: FloatTensor;
}

/** Both by `keyOf` the parameter: a module's is its weight. */
export interface AdapterTensors {
  modules: Map<string, AdaptedModule>;
  saved: Map<string, SavedParameter>;
}

// `save_pretrained` leaves out the adapter's name, such as `.default`, and a state dict that was saved by hand has it.
const ROLES: [RegExp, Role][] = [
  [/\.lora_A(\.[^.]+)?\.weight$|\.lora_embedding_A(\.[^.]+)?$/, 'a'],
  [/\.lora_B(\.[^.]+)?\.weight$|\.lora_embedding_B(\.[^.]+)?$/, 'b'],
  [/\.lora_B(\.[^.]+)?\.bias$/, 'bias'],
  [/\.lora_magnitude_vector(\.[^.]+)?(\.weight)?$/, 'magnitude'],
  [/\.token_adapter\.trainable_tokens_delta(\.[^.]+)?$/, 'tokens'],
];
const INSIDE_WRAPPER = /\.(base_layer|token_adapter|original_module|modules_to_save(\.default)?)(?=\.)/g;
/** A tied head holds the embedding's wrapper, and so repeats its tensors. */
const REPEATED = /\.token_adapter\.tied_adapter\./;

/** The same for a parameter's name in a file and in the loaded model, which transformers nests differently. */
export function keyOf(name: string): string {
  return name
    .replace(/^((model|transformer|bert|language_model)\.)+/, '')
    .replace(/^vision_tower\.vision_model\./, 'vision_tower.')
    .replace(/LayerNorm\.gamma$/, 'LayerNorm.weight')
    .replace(/LayerNorm\.beta$/, 'LayerNorm.bias');
}

/** Whether it is part of a tower for images or sound, or of what joins that to the language model. */
export function isForOtherInput(key: string): boolean {
  return /^(visual|(vision|audio)_(tower|model)|embed_(vision|audio)|multi_?modal_projector)\./.test(key);
}

export function moduleOf(parameter: string): string {
  return parameter.slice(0, Math.max(0, parameter.lastIndexOf('.')));
}

export function sortTensors(tensors: SourceTensor[]): AdapterTensors {
  if (tensors.length === 0 || tensors.some(({ start, end }) => start === end)) {
    throw new Defect(
      `${ADAPTER_WEIGHTS_FILE} has no tensors, or empty ones, as when DeepSpeed ZeRO-3 or FSDP has not gathered them. ` +
        "Gather the weights (stage3_gather_16bit_weights_on_model_save), and save again with the trainer's save_model.",
    );
  }
  const sorted: AdapterTensors = { modules: new Map(), saved: new Map() };
  for (const { name, dtype, ...rest } of unwrappedTensors(tensors)) {
    if (!isFloatType(dtype)) throw faultOf({ name }, `is ${quoted(dtype)}. Save the adapter as F32, F16 or BF16.`);
    if (!REPEATED.test(name)) add({ name, dtype, ...rest }, sorted);
  }
  return sorted;
}

function add(tensor: FloatTensor, { modules, saved }: AdapterTensors): void {
  const [ending, role] = ROLES.find(([pattern]) => pattern.test(tensor.name)) ?? [];
  if (ending && role) {
    const name = tensor.name.replace(ending, '');
    const key = keyOf(`${name}.weight`);
    const module = modules.get(key) ?? { name, isEmbedding: false };
    if (module[role]) throw faultOf(tensor, `repeats ${quoted(module[role].name)}. Save one adapter at a time.`);
    module.isEmbedding ||= tensor.name.includes('.lora_embedding_');
    modules.set(key, { ...module, [role]: tensor });
    return;
  }
  const name = tensor.name.replace(INSIDE_WRAPPER, '');
  const parameter = saved.get(keyOf(name)) ?? { name, used: [] };
  if (tensor.name.includes('.original_module.')) parameter.original = tensor;
  else parameter.used.push(tensor);
  saved.set(keyOf(name), parameter);
}

export function faultOf({ name }: { name: string }, what: string): Defect {
  return new Defect(`the tensor ${quoted(name)} in ${ADAPTER_WEIGHTS_FILE} ${what}`);
}

export function unused(tensor: SourceTensor, why: string): Defect {
  return faultOf(tensor, `would be left unused: ${why}. Use the adapter_config.json that was saved with it.`);
}
