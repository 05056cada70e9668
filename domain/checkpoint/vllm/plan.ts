import type { ModelFacts, Scoring } from '../inspection.js';
import type { SafetensorsQuantization } from '../../artifact/quantization.js';
import type { ModelLayout } from '../architectures/architecture.js';
import { tableOf, type ModelClass } from '../architectures/index.js';
import { scoringOf } from '../classifier.js';
import { Defect, quoted, type JsonObject } from '../defect.js';
import { cacheBytesOf, chatFactsOf, contextOf, countUnder, refuseUnlessFloats } from '../facts.js';
import { matchTensors } from '../match.js';
import { mergeTensors } from '../merge.js';
import { countOf, type SourceTensor } from '../safetensors.js';
import { VLLM_CLASSES } from './classes.js';
import { planCompression, type Compression } from './compression.js';

export interface VllmCheckpoint {
  className: string;
  config: JsonObject;
  tensors: SourceTensor[];
  /** What transformers needs beside the weights. None is code or a pickle. */
  sideFiles: Map<string, Uint8Array>;
}

/** A folder that vLLM and transformers load as it is. */
export interface VllmPlan extends Omit<VllmCheckpoint, 'className'> {
  compression: Compression | undefined;
  /** An estimate where the weights are compressed. */
  size: number;
  facts: ModelFacts;
}

const CLASSIFIER = /ForSequenceClassification$/;
const MAX_GPUS = 64;

export function vllmClassOf({ architectures }: JsonObject): string {
  const className: unknown = Array.isArray(architectures) ? architectures[0] : undefined;
  if (typeof className !== 'string') {
    throw new Defect('config.json names no "architectures". Save the model again with save_pretrained.');
  }
  // vLLM puts a classifier's head on any model that writes text.
  if (VLLM_CLASSES.has(className) || VLLM_CLASSES.has(className.replace(CLASSIFIER, 'ForCausalLM'))) return className;
  throw new Defect(
    `its architecture is ${quoted(className)}, which is not among vLLM's for text. Try a hardware class that runs llama.cpp.`,
  );
}

export function planForVllm(checkpoint: VllmCheckpoint, quantization: SafetensorsQuantization): VllmPlan {
  const { className, config, tensors, sideFiles } = checkpoint;
  refuseUnlessFloats(tensors);
  const table = tableOf(config, className);
  const scoring = CLASSIFIER.test(className) ? scoringWith(config, table) : null;
  const layout = table && layoutIfKnown(table, config);
  const head = scoring && layout && table.architecture.head(layout.embedding[2][1]!, scoring.labels.length);
  const learned = layout
    ? [...matchTensors(tensors, table.architecture, layout, head ?? undefined).sources.values()]
    : tensors;
  const compression = quantization === 'none' ? undefined : planCompression(tensors, quantization);
  const merged = mergeTensors(tensors);

  return {
    config,
    tensors,
    sideFiles,
    compression,
    // Each matrix gains an entry or two in the header.
    size: compression ? compression.bytes + 2 * merged.head.length : merged.size,
    facts: {
      kind: !scoring ? 'chat' : scoring.labels.length === 1 ? 'reward' : 'classifier',
      architecture: className,
      num_parameters: learned.reduce((sum, { shape }) => sum + countOf(shape), 0),
      context_length: contextOf(config),
      quantization,
      ...chatFactsOf(sideFiles),
      cache_bytes_per_token: cacheBytesOf(config),
      scoring,
      gpu_splits: splitsOf(config, compression),
    },
  };
}

function scoringWith(config: JsonObject, table: ModelClass | undefined): Scoring {
  const pooling = table?.architecture.pooling ?? 'last';
  return { ...scoringOf(config, pooling, null), ...(pooling === 'cls' && { single_text: true }) };
}

/** A table refuses what llama.cpp could not compute. vLLM may, and is then the one to check the tensors. */
function layoutIfKnown({ architecture }: ModelClass, config: JsonObject): ModelLayout | undefined {
  try {
    return architecture.layout(config);
  } catch (error) {
    if (error instanceof Defect) return undefined;
    throw error;
  }
}

/** Each GPU takes whole heads. Key-value heads are shared out too, or repeated if there are fewer than GPUs. */
function splitsOf(config: JsonObject, compression: Compression | undefined): number[] | undefined {
  const heads = countUnder(config, 'num_attention_heads', 'n_head', 'n_heads');
  if (!heads) return undefined;
  const cached = countUnder(config, 'num_key_value_heads') ?? heads;
  const wholes = [heads, ...(compression?.groupsInRows ?? [])];
  return Array.from({ length: MAX_GPUS }, (_, index) => index + 1).filter(
    (gpus) => wholes.every((count) => count % gpus === 0) && (cached % gpus === 0 || gpus % cached === 0),
  );
}
