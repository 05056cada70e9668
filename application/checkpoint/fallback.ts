import {
  architectureOf,
  isLenient,
  refuseOtherClass,
  refuseUnconvertible,
} from '../../domain/checkpoint/architectures/index.js';
import { Defect, parseJsonObject, quoted, UnknownToSlipway, type JsonObject } from '../../domain/checkpoint/defect.js';
import { FALLBACK_CLASSES } from '../../domain/checkpoint/fallback/classes.js';
import { planFallback, type FallbackPlan } from '../../domain/checkpoint/fallback/plan.js';
import { SETTINGS_FILES } from '../../domain/checkpoint/file-names.js';
import { isForSafetensors, type GgufQuantization, type Quantization } from '../../domain/artifact/quantization.js';
import { Files } from './read.js';
import type { Source } from '../../adapters/source/source.js';

/** Plans a conversion by llama.cpp's converter, or throws `refusal` again where that could do no better. */
export async function readForFallback(
  source: Source,
  quantization: GgufQuantization,
  refusal: Defect,
): Promise<{ plan: FallbackPlan; sizes: Map<string, number> }> {
  const files = new Files(source);
  const config = await files.config();
  const { auto_map: ownCode, ...plain } = config;
  const className = Array.isArray(config.architectures) ? String(config.architectures[0]) : '';
  if (!FALLBACK_CLASSES.has(className)) {
    if (!(refusal instanceof UnknownToSlipway)) throw refusal;
    throw new Defect(`llama.cpp's converter does not know it either: ${refusal.message}`);
  }

  const table = tableFor(plain);
  if (table && !(refusal instanceof UnknownToSlipway)) throw refusal;
  const lenient = isLenient(className);
  try {
    table?.architecture.layout(plain);
  } catch (error) {
    // The converter passes over settings that it does not know, so mostly it may stand in only for the tokenizer's sake.
    if (!(lenient && error instanceof UnknownToSlipway)) throw error;
  }
  refuseOtherClass(ownCode, className);
  refuseUnconvertible(plain);

  const tensors = await files.tensors();
  const { repeated, small } = files;
  // llama.cpp's converter is given no index, and might take either copy.
  if (repeated) {
    throw new Defect(
      `${repeated.file} holds ${quoted(repeated.name)}, which the index puts in another shard. Save the checkpoint again.`,
    );
  }
  await files.read(SETTINGS_FILES);
  files.plainJson();
  // The converter takes some added tokens from the settings alone, where transformers 5 no longer saves them.
  await files.loadTokenizer({ writes: true, always: true });
  if (table && !lenient && !hasKnownKindOfTokenizer(small)) throw refusal;
  const plan = planFallback({ className, config, tensors, files: small }, quantization);
  const read = files.sortedSizes();
  const settings = [...small.keys()].filter((file) => read.has(file));
  return { plan, sizes: new Map([...settings.map((file) => [file, read.get(file)!] as const), ...plan.weights]) };
}

/** A revision stands for the files that were read, and those were the fallback's if the model had no table then. */
export async function isFallbackRevision(
  source: Source,
  quantization: Quantization,
  revision: string,
): Promise<boolean> {
  if (source.gguf || isForSafetensors(quantization)) return false;
  try {
    const { sizes } = await readForFallback(source, quantization, new UnknownToSlipway());
    return (await source.pin([...sizes.keys()])).revision === revision;
  } catch (error) {
    if (error instanceof Defect) return false;
    throw error;
  }
}

function tableFor(config: JsonObject): ReturnType<typeof architectureOf> | undefined {
  try {
    return architectureOf(config);
  } catch (error) {
    // A class that is not named as transformers would name it, such as ChatGLMModel, gets a plain Defect.
    if (error instanceof UnknownToSlipway || !/ForCausalLM$|LMHeadModel$/.test(String(config.architectures))) return;
    throw error;
  }
}

/** SentencePiece, or byte-level BPE. Whether it knows this BPE's way of splitting shows only when it runs. */
function hasKnownKindOfTokenizer(files: Map<string, Uint8Array>): boolean {
  const json = files.get('tokenizer.json');
  if (!json || files.has('tokenizer.model')) return true;
  return JSON.stringify(parseJsonObject('tokenizer.json', json).pre_tokenizer ?? null).includes('"ByteLevel"');
}
