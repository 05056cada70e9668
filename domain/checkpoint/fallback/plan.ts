import { isJsonObject } from '../../parsing/json.js';
import { Defect, parseJsonObject, quoted, type JsonObject } from '../defect.js';
import { VOCABULARIES } from '../file-names.js';
import { cacheBytesOf, chatFactsOf, contextOf, refuseUnlessFloats, shortContextOf, windowOf } from '../facts.js';
import { countOf, isFloatType, type SourceTensor } from '../safetensors.js';
import { bytesOf, MIXES } from '../tensor-types.js';
import { parseTokenizerFile } from '../tokenizer/file.js';
import { addsSpace, familyOf, type TokenizerFamily } from '../tokenizer/rules.js';
import { textRulesOf } from '../tokenizer/tokenizer.js';
import type { ModelFacts } from '../inspection.js';
import type { GgufQuantization } from '../../artifact/quantization.js';
import { refuseIgnoredSettings } from './settings.js';

/** Part of the artifact's name. Raise it with the pins in adapters/tools/packages.ts, or a change to the driver. */
export const LLAMA_CPP_CONVERTER_VERSION = '8646.2';

export interface FallbackPlan {
  /** The config and tokenizer files, as the converter is to see them. */
  settings: Map<string, Uint8Array>;
  /** The sizes of the safetensors files, by name. */
  weights: Map<string, number>;
  /** What the converter writes for llama-quantize to read: the weights' own type, so that nothing is rounded twice. */
  unquantized: 'f32' | 'f16' | 'bf16';
  /** Estimates. */
  unquantizedBytes: number;
  artifactBytes: number;
  /** Whether the engine is to put a space before each stretch of text. Undefined leaves it to the converter. */
  addsSpace: boolean | undefined;
  /** The config names classes in the repo's own code. */
  ignoresCode: boolean;
  facts: ModelFacts;
}

export interface FallbackCheckpoint {
  className: string;
  config: JsonObject;
  tensors: SourceTensor[];
  /** config.json, and those of SETTINGS_FILES that there are. */
  files: Map<string, Uint8Array>;
}

/** `dynamic` changes nothing within the model's context. The converter only warns of any other type. */
const ROPE_TYPES = ['default', 'dynamic', 'linear', 'llama3', 'longrope', 'mrope', 'proportional', 'su', 'yarn'];
/** The larger types of a mix's sensitive matrices, which cannot be told by their names here. */
const MIX_MARGIN = 1.08;

/** What can be told of a conversion by llama.cpp's converter without running it. */
export function planFallback(checkpoint: FallbackCheckpoint, quantization: GgufQuantization): FallbackPlan {
  const { className, tensors, files } = checkpoint;
  const { text_config: inner } = checkpoint.config;
  const config = { ...checkpoint.config, ...(isJsonObject(inner) && inner) };
  const rope = config.rope_parameters ?? config.rope_scaling;
  const ropeType = isJsonObject(rope) ? (rope.rope_type ?? rope.type ?? 'default') : 'default';
  if (!ROPE_TYPES.includes(ropeType as string)) {
    throw new Defect(
      `config.json has rope of type ${quoted(ropeType)}, which llama.cpp's converter would drop. Submit a .gguf file.`,
    );
  }
  if (!VOCABULARIES.some((file) => files.has(file))) {
    throw new Defect('it has no tokenizer.json or tokenizer.model. Save its tokenizer beside the weights.');
  }
  refuseIgnoredSettings(className, config);
  refuseUnlessFloats(tensors);

  const chat = chatFactsOf(files);
  const saved = files.get('tokenizer.json');
  const tokenizer = saved && parseTokenizerFile(saved).json;
  const family = tokenizer && familyIfKnown(tokenizer);
  const text_rules =
    tokenizer && textRulesOf(tokenizer, family ?? {}, [chat.bos_token, chat.eos_token, chat.chat_template]);

  const floats = tensors.filter(({ dtype }) => isFloatType(dtype));
  const parameters = floats.reduce((sum, { shape }) => sum + countOf(shape), 0);
  const types = new Set(floats.filter(({ shape }) => shape.length > 1).map(({ dtype }) => dtype));
  const unquantized = types.size > 1 || types.has('F32') ? 'f32' : types.has('F16') ? 'f16' : 'bf16';
  const vocabularyBytes = Math.max(...VOCABULARIES.map((file) => files.get(file)?.length ?? 0));
  return {
    settings: files,
    weights: new Map(tensors.map(({ file, end }) => [file, end])),
    unquantized,
    unquantizedBytes: vocabularyBytes + parameters * (unquantized === 'f32' ? 4 : 2),
    artifactBytes: vocabularyBytes + quantizedBytesOf(floats, quantization),
    addsSpace: family && addsSpace(family),
    ignoresCode: isJsonObject(config.auto_map),
    facts: {
      kind: 'chat',
      architecture: className,
      num_parameters: parameters,
      // llama.cpp runs a windowed model with full attention, which is the same only within the window.
      context_length: Math.min(contextOf(config), windowOf(config)),
      short_context: shortContextOf(config),
      quantization,
      ...chat,
      end_tokens: endTokensIn(files, tokenizer),
      ...(text_rules && { text_rules }),
      cache_bytes_per_token: cacheBytesOf(config),
      scoring: null,
    },
  };
}

/** The converter reads no generation_config.json, where a checkpoint lists all the tokens that end a reply. */
function endTokensIn(files: Map<string, Uint8Array>, tokenizer: JsonObject | undefined): string[] {
  const saved = files.get('generation_config.json');
  const ids = [saved && parseJsonObject('generation_config.json', saved).eos_token_id].flat();
  const added = [tokenizer?.added_tokens].flat().filter(isJsonObject);
  return added.flatMap(({ id, content }) => (ids.includes(id) && typeof content === 'string' ? content : []));
}

function familyIfKnown(tokenizer: JsonObject): TokenizerFamily | undefined {
  try {
    return familyOf(tokenizer);
  } catch (error) {
    if (error instanceof Defect) return undefined;
    throw error;
  }
}

function quantizedBytesOf(tensors: SourceTensor[], quantization: GgufQuantization): number {
  const outlined = tensors.map(({ name, shape }) => ({
    name: /^(lm_head|embed_out)\./.test(name)
      ? 'output.weight'
      : /embed_tokens/.test(name)
        ? 'token_embd.weight'
        : 'other.weight',
    shape: shape.length > 1 ? [countOf(shape.slice(0, -1)), shape.at(-1)!] : [countOf(shape)],
  }));
  const types = MIXES[quantization].typesOf({ architecture: '', metadata: {}, tensors: outlined });
  const bytes = outlined.reduce((sum, { shape }, index) => sum + bytesOf(types[index]!, countOf(shape)), 0);
  return Math.ceil(bytes * (quantization.endsWith('_m') ? MIX_MARGIN : 1));
}
