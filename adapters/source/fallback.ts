import { architectureOf, refuseOtherClass } from '../../domain/checkpoint/architectures/index.js';
import {
  Defect,
  parseJsonObject,
  refuseLfsPointer,
  UnknownToSlipway,
  type JsonObject,
} from '../../domain/checkpoint/defect.js';
import { FALLBACK_CLASSES } from '../../domain/fallback/classes.js';
import { planFallback, SETTINGS_FILES, type FallbackPlan } from '../../domain/fallback/plan.js';
import type { GgufQuantization } from '../../domain/quantization.js';
import { readConfigAndHeaders } from './checkpoint.js';
import { readSmallFile } from './reading.js';
import type { FileReader, Source } from './source.js';

const CONFIG = 'config.json';

/** Plans a conversion by llama.cpp's converter, or throws `refusal` again where that could do no better. */
export async function readForFallback(
  source: Source,
  quantization: GgufQuantization,
  refusal: Defect,
): Promise<FallbackPlan> {
  const configBytes = await readSmallFile(source, CONFIG);
  if (!configBytes) throw refusal;
  const config = parseJsonObject(CONFIG, configBytes);
  const { auto_map: ownCode, ...plain } = config;
  const className = Array.isArray(config.architectures) ? String(config.architectures[0]) : '';
  if (!FALLBACK_CLASSES.has(className)) {
    if (!(refusal instanceof UnknownToSlipway)) throw refusal;
    throw new Defect(`llama.cpp's converter does not know it either: ${refusal.message}`);
  }

  const table = tableFor(plain);
  if (table && !(refusal instanceof UnknownToSlipway)) throw refusal;
  // The converter passes over settings that it does not know, so it may stand in only for the tokenizer's sake.
  table?.architecture.blueprint(plain);
  refuseOtherClass(ownCode, className);

  const { tensors } = await readConfigAndHeaders(withConfig(source, plain));
  const files = new Map<string, Uint8Array>([[CONFIG, configBytes]]);
  for (const [file, bytes] of await readSettings(source)) files.set(file, bytes);
  if (table && !hasKnownKindOfTokenizer(files)) throw refusal;
  return planFallback({ className, config, tensors, files }, quantization);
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

async function readSettings(source: Source): Promise<[string, Uint8Array][]> {
  const results = await Promise.allSettled(SETTINGS_FILES.map((file) => readSmallFile(source, file)));
  return results.flatMap((result, index): [string, Uint8Array][] => {
    if (result.status === 'rejected') throw result.reason;
    if (!result.value) return [];
    refuseLfsPointer(SETTINGS_FILES[index]!, result.value);
    return [[SETTINGS_FILES[index]!, result.value]];
  });
}

/** SentencePiece, or byte-level BPE. Whether it knows this BPE's way of splitting shows only when it runs. */
function hasKnownKindOfTokenizer(files: Map<string, Uint8Array>): boolean {
  const json = files.get('tokenizer.json');
  if (!json || files.has('tokenizer.model')) return true;
  return JSON.stringify(parseJsonObject('tokenizer.json', json).pre_tokenizer ?? null).includes('"ByteLevel"');
}

/** The source as it would be with another config.json. */
function withConfig(source: Source, config: JsonObject): Source {
  const bytes = Buffer.from(JSON.stringify(config));
  const reader: FileReader = {
    size: bytes.length,
    read: (position, into) => Promise.resolve(bytes.subarray(position).copy(into)),
    close: () => Promise.resolve(),
  };
  return {
    label: source.label,
    open: (file, expect) => (file === CONFIG ? Promise.resolve(reader) : source.open(file, expect)),
    list: () => source.list(),
    pin: (files) => source.pin(files),
    close: () => source.close(),
  };
}
