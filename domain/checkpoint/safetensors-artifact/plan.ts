import type { ModelFacts, ClassifierScoring } from '../inspection.js';
import { TOKENIZER_CONFIG_FILE } from '../../artifact/manifest.js';
import type { SafetensorsQuantization } from '../../artifact/quantization.js';
import type { ModelLayout } from '../architectures/architecture.js';
import { isLenient, tableOf, type ModelClass } from '../architectures/index.js';
import { kindOf, scoringOf } from '../classifier.js';
import { Defect, type JsonObject } from '../defect.js';
import { contextOfEmbedder, type Embedder } from '../embedder.js';
import { cacheBytesOf, chatFactsOf, contextOf, countUnder, refuseUnlessFloats, shortContextOf } from '../facts.js';
import { matchTensors } from '../match.js';
import { mergeTensors } from '../merge.js';
import { countOf, type SourceTensor } from '../safetensors.js';
import { jsonIn } from '../tokenizer/settings.js';
import { planCompression, type Compression } from './compression.js';

export interface SafetensorsCheckpoint {
  className: string;
  config: JsonObject;
  tensors: SourceTensor[];
  /** What transformers needs beside the weights. None is code or a pickle. */
  sideFiles: Map<string, Uint8Array>;
  embedder?: Embedder;
}

/** A folder that an engine and transformers load as it is. */
export interface SafetensorsPlan extends Omit<SafetensorsCheckpoint, 'className' | 'embedder'> {
  compression: Compression | undefined;
  /** An estimate where the weights are compressed. */
  size: number;
  facts: ModelFacts;
}

const CLASSIFIER = /ForSequenceClassification$/;
/** vLLM reads no output matrix for these. */
const ALWAYS_TIED = /^(Gemma2|Cohere2?)ForCausalLM$/;
const MAX_GPUS = 64;

export function classNameOf({ architectures }: JsonObject): string {
  const className: unknown = Array.isArray(architectures) ? architectures[0] : undefined;
  if (typeof className !== 'string') {
    throw new Defect('config.json names no "architectures". Save the model again with save_pretrained.');
  }
  return className;
}

export function planSafetensors(
  checkpoint: SafetensorsCheckpoint,
  quantization: SafetensorsQuantization,
): SafetensorsPlan {
  const { className, config, tensors, sideFiles, embedder } = checkpoint;
  refuseUnlessFloats(tensors);
  if (ALWAYS_TIED.test(className) && config.tie_word_embeddings === false) {
    throw new Defect(
      `config.json gives it an lm_head of its own, and the engines run ${className} with its embedding in that place. ` +
        'Train it with the two tied. If they are equal, set tie_word_embeddings to true.',
    );
  }
  const table = embedder || isLenient(className) ? undefined : tableOf(config, className);
  const scoring = embedder?.scoring ?? (CLASSIFIER.test(className) ? scoringWith(config, table) : null);
  const layout = table && layoutIfKnown(table, config);
  const head = scoring && layout && table.architecture.head(layout.embedding[2][1]!, scoring.labels.length);
  const learned = layout
    ? [...matchTensors(tensors, table.architecture, layout, head ?? undefined).sources.values()]
    : tensors;
  if (embedder && quantization !== 'none')
    throw new Defect('it is an embedding model, which is not compressed. Set quantization to none.');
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
      kind: kindOf(scoring),
      architecture: className,
      num_parameters: learned.reduce((sum, { shape }) => sum + countOf(shape), 0),
      context_length: embedder
        ? contextOfEmbedder(embedder, jsonIn(sideFiles, TOKENIZER_CONFIG_FILE), contextOf(config))
        : contextOf(config),
      short_context: shortContextOf(config),
      quantization,
      ...chatFactsOf(sideFiles),
      cache_bytes_per_token: cacheBytesOf(config),
      scoring,
      gpu_splits: splitsOf(config, compression),
    },
  };
}

function scoringWith(config: JsonObject, table: ModelClass | undefined): ClassifierScoring {
  const pooling = table?.architecture.pooling ?? 'last';
  return { ...scoringOf(config, pooling, null), ...(pooling === 'cls' && { single_text: true }) };
}

/** A table refuses what llama.cpp could not compute. The engine may, and is then the one to check the tensors. */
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
