import { hasFile } from '../../../adapters/source/reading.js';
import type { FileReader, Source } from '../../../adapters/source/source.js';
import { withinTime } from '../../../adapters/system/time-limit.js';
import { CONFIG_FILE, TOKENIZER_FILE } from '../../../domain/artifact/manifest.js';
import { parseLoraConfig } from '../../../domain/checkpoint/adapter/config.js';
import {
  ADAPTER_CONFIG_FILE,
  ADAPTER_PICKLE_FILE,
  ADAPTER_WEIGHTS_FILE,
  ONLY_A_PICKLE,
} from '../../../domain/checkpoint/adapter/files.js';
import { layOut, mainTypeOf, type MergedType } from '../../../domain/checkpoint/adapter/layout.js';
import { overriddenIn } from '../../../domain/checkpoint/adapter/model-config.js';
import { planMerge, type MergeInput, type MergePlan } from '../../../domain/checkpoint/adapter/plan.js';
import { hasPatterns } from '../../../domain/checkpoint/adapter/targets.js';
import type { Side } from '../../../domain/checkpoint/adapter/weights.js';
import { refuseUnconvertible } from '../../../domain/checkpoint/architectures/index.js';
import { Defect, quoted, type JsonObject } from '../../../domain/checkpoint/defect.js';
import { MODULES_FILE } from '../../../domain/checkpoint/file-names.js';
import { INDEX_FILE, type SourceTensor } from '../../../domain/checkpoint/safetensors.js';
import { jsonBytes } from '../../../domain/checkpoint/tokenizer/mend.js';
import { jsonIn } from '../../../domain/checkpoint/tokenizer/settings.js';
import { codeOf, Refusal } from '../../../domain/support/errors.js';
import { allInOrder, Files } from '../read.js';
import type { Kernel } from './kernel.js';
import { MergedReader } from './merged-file.js';
import { ownersOfSettings, padTokenOf } from './settings-files.js';

export type { MergedType };

export interface Merging {
  adapter: Source;
  /** What `adapter_config.json` holds. */
  config: JsonObject;
  base: Source;
  type: MergedType;
}

/** The checkpoint that merging would save, computed as it is read. Pinning or closing it does so to both sources. */
export async function mergedSource({ adapter, config: json, base, type }: Merging): Promise<Source> {
  const label = `${adapter.label} with its base ${base.label}`;
  const sources = { adapter, base };
  const read = { adapter: new Files(adapter), base: new Files(base) };
  const config = await blaming(adapter.label, () => parseLoraConfig(json));
  const [own, owners, ofBase] = await allInOrder([
    blaming(adapter.label, () => readAdapter(adapter, read.adapter)),
    blaming(adapter.label, () => ownersOfSettings(adapter)),
    blaming(`${base.label}, the base of ${adapter.label}`, () => readBase(read.base)),
  ]);
  const plan = await blaming(label, () => planInTime({ config, adapter: own, base: ofBase }));
  if (!plan.isClassifier) await blaming(label, () => refuseEmbedder(adapter, base));
  const notes = await blaming(label, () => notesOf(plan, type, overriddenIn(ofBase.config, own.config)));
  const takesPadToken =
    plan.isClassifier && owners.get(TOKENIZER_FILE) === 'adapter' && typeof own.config?.pad_token_id !== 'number';
  const pad_token_id = takesPadToken ? await blaming(adapter.label, () => padTokenOf(adapter)) : undefined;

  const baseType = mainTypeOf(ofBase.tensors);
  const shards = layOut(plan.tensors, type, baseType);
  const places = [...shards].flatMap(([file, { tensors }]) =>
    tensors.map(({ tensor }) => [tensor.name, file] as const),
  );
  const made = new Map([
    [CONFIG_FILE, jsonBytes({ ...plan.config, ...(pad_token_id !== undefined && { pad_token_id }) })],
    [INDEX_FILE, jsonBytes({ weight_map: Object.fromEntries(places) })],
  ]);
  const sizes = { adapter: read.adapter.sortedSizes(), base: read.base.sortedSizes() };
  const realFiles = (side: Side, files: Iterable<string>): string[] =>
    [...sizes[side].keys(), ...[...files].filter((file) => owners.get(file) === side)].sort();
  const idleKernels: Kernel[] = [];

  return {
    label,
    merged: {
      baseType,
      notes,
      realBytesOf: (merged) =>
        [...sizes.adapter, ...sizes.base, ...[...merged].filter(([file]) => owners.has(file))].reduce(
          (sum, [, size]) => sum + size,
          0,
        ),
    },
    async open(file, expect) {
      const shard = shards.get(file);
      if (shard) return new MergedReader(shard, sources, idleKernels);
      const owner = owners.get(file);
      if (owner) return sources[owner].open(file, expect);
      const bytes = made.get(file);
      return bytes && readerOf(bytes);
    },
    list: () => Promise.resolve([...made.keys(), ...shards.keys()]),
    async pin(files) {
      const pinOf = (side: Side): ReturnType<Source['pin']> => sources[side].pin(realFiles(side, files));
      const [ofAdapter, ofItsBase] = await allInOrder([pinOf('adapter'), pinOf('base')]);
      return { ...ofAdapter, base: ofItsBase };
    },
    close: async () => void (await allInOrder([adapter.close(), base.close()])),
  };
}

async function readAdapter(adapter: Source, files: Files): Promise<MergeInput['adapter']> {
  const [tensors] = await allInOrder([
    files.header(ADAPTER_WEIGHTS_FILE),
    files.read([ADAPTER_CONFIG_FILE, CONFIG_FILE]),
  ]);
  if (tensors) return { tensors, config: jsonIn(files.small, CONFIG_FILE) };
  if (await hasFile(adapter, ADAPTER_PICKLE_FILE)) throw new Defect(ONLY_A_PICKLE);
  throw new Defect(`it has no ${ADAPTER_WEIGHTS_FILE}. If that is still being written, wait for it.`);
}

async function readBase(files: Files): Promise<{ config: JsonObject; tensors: SourceTensor[] }> {
  const config = await files.config();
  // Whether the base's own code matters is for the recipe to say.
  refuseUnconvertible({ quantization_config: config.quantization_config });
  return { config, tensors: await files.tensors() };
}

async function refuseEmbedder(...sources: Source[]): Promise<void> {
  if (!(await allInOrder(sources.map((source) => hasFile(source, MODULES_FILE)))).includes(true)) return;
  throw new Defect(
    'it is an adapter of an embedding model. Merge it with sentence-transformers, and submit the result.',
  );
}

function planInTime(input: MergeInput): MergePlan {
  if (!hasPatterns(input.config)) return planMerge(input);
  // The limit covers all of the planning, which takes a second for the largest mixtures of experts.
  const seconds = Math.min(10, 2 + Math.floor(input.base.tensors.length / 2000));
  try {
    return withinTime(1000 * seconds, () => planMerge(input));
  } catch (error) {
    if (codeOf(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new Defect(
      `the patterns in ${ADAPTER_CONFIG_FILE} take over ${seconds} seconds to match. ` +
        'Write target_modules, rank_pattern and alpha_pattern without nested repeats.',
    );
  }
}

/** Only a GGUF file is made from F32, and it has no tower. */
function notesOf({ changed }: MergePlan, type: MergedType, overridden: string[]): string[] {
  const notes: string[] = [];
  if (overridden.length > 0)
    notes.push(`The config.json beside the adapter overrides the base's ${quoted(overridden)}`);
  if (type !== 'F32' || changed.towers === 0) return notes;
  if (changed.text === 0) {
    throw new Defect(
      'the adapter changes only the parts for images or sound, and Slipway serves only text. ' +
        "Submit the base, or train the language model's layers too.",
    );
  }
  return [
    ...notes,
    `Leaving out the parts for images or sound, with the ${changed.towers} tensors that the adapter changes there`,
  ];
}

async function blaming<T>(label: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof Defect ? new Refusal(`Cannot use ${label}: ${error.message}`) : error;
  }
}

function readerOf(bytes: Uint8Array): FileReader {
  return {
    size: bytes.length,
    read(position, into) {
      const part = bytes.subarray(position, position + into.length);
      into.set(part);
      return Promise.resolve(part.length);
    },
    close: () => Promise.resolve(),
  };
}
