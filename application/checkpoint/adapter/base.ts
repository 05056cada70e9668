import type { CachedBase } from '../../../adapters/source/base-cache/index.js';
import { openSource } from '../../../adapters/source/open.js';
import { hasAny, readSmallFile } from '../../../adapters/source/reading.js';
import type { Source, SourceOptions } from '../../../adapters/source/source.js';
import { CONFIG_FILE } from '../../../domain/artifact/manifest.js';
import { giveBase, originalOf } from '../../../domain/checkpoint/adapter/base-name.js';
import {
  ADAPTER_CONFIG_FILE,
  ADAPTER_PICKLE_FILE,
  ADAPTER_WEIGHTS_FILE,
} from '../../../domain/checkpoint/adapter/files.js';
import { Defect, parseJsonObject, quoted, type JsonObject } from '../../../domain/checkpoint/defect.js';
import { isGguf } from '../../../domain/checkpoint/gguf-choice.js';
import type { PinnedSource } from '../../../domain/checkpoint/inspection.js';
import { INDEX_FILE, WEIGHTS_FILE } from '../../../domain/checkpoint/safetensors.js';
import { labelOf, type SourceRef } from '../../../domain/checkpoint/source.js';
import { Refusal } from '../../../domain/support/errors.js';
import { atTrainedRevision, namedBase } from './named-base.js';

/** A model as the user names it, or as it was pinned. */
export type WantedModel = PinnedSource | { ref: SourceRef; base?: { ref: SourceRef } };

export interface OpenBase {
  base: Source & Partial<Pick<CachedBase, 'useCache'>>;
  /** What the adapter's `adapter_config.json` holds. */
  config: JsonObject;
}

const ADAPTER_WEIGHTS = [ADAPTER_WEIGHTS_FILE, ADAPTER_PICKLE_FILE];
const WHOLE_WEIGHTS = [WEIGHTS_FILE, INDEX_FILE];

/** Opens the base of `source`, for the caller to close. Undefined if `source` is a whole model. */
export async function openBase(
  source: Source,
  wanted: WantedModel,
  options: SourceOptions,
): Promise<OpenBase | undefined> {
  const open = async (ref: SourceRef, earlier?: PinnedSource): Promise<Source> => {
    const base = await openSource(ref, options, earlier);
    if ((ref.type !== 'hub' && ref.type !== 's3') || base.gguf) return base;
    return new (await import('../../../adapters/source/base-cache/index.js')).CachedBase(base, options);
  };
  if ('revision' in wanted) {
    // What was pinned as a whole model stays one, whatever lies beside its weights.
    if (!wanted.base) return undefined;
    const config = await adapterConfigOf(source);
    if (!config) throw changed(source.label);
    return { config, base: await open(wanted.base.ref, wanted.base) };
  }

  const config = await adapterConfigOf(source);
  if (!config && !wanted.base) return undefined;
  if (!config) throw new Defect('it is not an adapter, so it takes no base. Leave out --base and base_model.');
  if (!wanted.base && wanted.ref.type !== 'hub') await refuseTwoModels(source, config);
  const ref = wanted.base ? atTrainedRevision(wanted.base.ref, config) : namedBase(wanted.ref, config, options);
  let base: Source | undefined;
  try {
    base = await open(ref);
    await refuseUnfit(base, base.label === source.label);
    return { base, config };
  } catch (error) {
    await base?.close();
    if (!(error instanceof Refusal)) throw error;
    const fault = `it is an adapter, and its base ${quoted(labelOf(ref))} will not do: ${error.message}`;
    if (error instanceof Unfit) throw new Defect(`${fault} ${giveBase(error.guess)}`);
    throw new Defect(wanted.base ? fault : `${fault} ${giveBase(originalOf(labelOf(ref)), 'Or give')}`);
  }
}

export function changed(label: string): Refusal {
  return new Refusal(`${label} has changed since it was inspected. Submit it again once it is complete.`);
}

/** A base that can be read, and is not one to merge into. */
class Unfit extends Refusal {
  constructor(
    message: string,
    readonly guess?: string,
  ) {
    super(message);
  }
}

export async function adapterConfigOf(source: Source): Promise<JsonObject | undefined> {
  const saved = !source.gguf && (await readSmallFile(source, ADAPTER_CONFIG_FILE));
  if (!saved) return undefined;
  if (await hasAny(source, ADAPTER_WEIGHTS)) return parseJsonObject(ADAPTER_CONFIG_FILE, saved);
  // A merged model is often saved with the adapter's config left beside it.
  if ((await hasAny(source, WHOLE_WEIGHTS)) || (await holdsGguf(source))) return undefined;
  throw new Defect(`it has ${ADAPTER_CONFIG_FILE} and no ${ADAPTER_WEIGHTS_FILE}. Save or copy the adapter again.`);
}

/**
 * transformers adds a Hub repo's adapter to the base that it names, and a folder's to the weights beside it. Those
 * may have it merged in already, and nothing tells.
 */
export async function refuseTwoModels(source: Source, config: JsonObject): Promise<void> {
  if (!(await hasAny(source, WHOLE_WEIGHTS))) return;
  throw new Defect(
    `it holds both a whole model and an adapter for ${quoted(config.base_model_name_or_path)}. To add the adapter to ` +
      `these weights, give --base ${source.label}. If they have it merged in already, move ${ADAPTER_WEIGHTS_FILE} away.`,
  );
}

async function refuseUnfit(base: Source, isTheAdapter: boolean): Promise<void> {
  const saved = !base.gguf && (await readSmallFile(base, CONFIG_FILE));
  if (base.gguf || (!(await hasAny(base, WHOLE_WEIGHTS)) && (await holdsGguf(base)))) throw new Unfit('it is GGUF.');
  if ((!isTheAdapter || !saved) && (await hasAny(base, ADAPTER_WEIGHTS))) {
    throw new Unfit('it holds an adapter itself, and two cannot be stacked.');
  }
  if (!saved) throw new Unfit(`it has no ${CONFIG_FILE}.`);
  const config = parseJsonObject(CONFIG_FILE, saved);
  if (config.quantization_config) throw new Unfit('it is quantized.', originalOf(base.label, config._name_or_path));
}

async function holdsGguf(source: Source): Promise<boolean> {
  return ((await source.list()) ?? []).some(isGguf);
}
