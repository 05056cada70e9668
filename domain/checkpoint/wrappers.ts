// A model that is saved while a trainer's wrapper is round it gets the wrapper's names.
import { classOf } from './architectures/index.js';
import { Defect, quoted, type JsonObject } from './defect.js';
import type { SourceTensor } from './safetensors.js';

/** Of torch.compile, FSDP, activation checkpointing and Lightning, at any depth. Python reads this pattern too. */
export const WRAPPER_ANYWHERE = String.raw`(?<![^.])(_orig_mod|_(fsdp|checkpoint)_wrapped_module|_(fpw|forward)_module)\.`;
/** Of DistributedDataParallel, DeepSpeed and PEFT, which go only round the whole model. */
export const WRAPPER_IN_FRONT = String.raw`^(module\.|base_model\.model\.)+`;
const ANYWHERE = new RegExp(WRAPPER_ANYWHERE, 'g');
const IN_FRONT = new RegExp(WRAPPER_IN_FRONT);

const WRAPPER_CLASS =
  /^(OptimizedModule|(Distributed|FullySharded)?DataParallel|DeepSpeedEngine|PeftModel(ForCausalLM)?)$/;

/** Tensors that keep their names are returned as they are. */
export function unwrappedTensors(tensors: SourceTensor[]): SourceTensor[] {
  const seen = new Map<string, string>();
  return tensors.map((tensor) => {
    const name = tensor.name.replace(ANYWHERE, '').replace(IN_FRONT, '');
    const twin = seen.get(name) ?? tensor.name;
    if (twin !== tensor.name) {
      throw new Defect(`it holds both ${quoted(twin)} and ${quoted(tensor.name)}. Save it again, to an empty folder.`);
    }
    seen.set(name, tensor.name);
    return name === tensor.name ? tensor : { ...tensor, name };
  });
}

/** The same object, unless it names a wrapper. transformers goes by `model_type`, and so never notices. */
export function unwrappedConfig(config: JsonObject): JsonObject {
  const saved: unknown = Array.isArray(config.architectures) ? config.architectures[0] : undefined;
  if (typeof saved !== 'string') return config;
  const bare = saved.replace(/^(FSDP)+(?=\w)/, '');
  const className = WRAPPER_CLASS.test(bare) ? (classOf(config.model_type, 'chat') ?? saved) : bare;
  return className === saved ? config : { ...config, architectures: [className] };
}
