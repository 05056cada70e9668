import { openSource } from '../../../adapters/source/open.js';
import { readSmallFile } from '../../../adapters/source/reading.js';
import type { Source, SourceOptions } from '../../../adapters/source/source.js';
import { ADAPTER_CONFIG_FILE } from '../../../domain/checkpoint/adapter/files.js';
import { parseJsonObject } from '../../../domain/checkpoint/defect.js';
import type { PinnedSource } from '../../../domain/checkpoint/inspection.js';
import { parseSourceRef, type SourceRef } from '../../../domain/checkpoint/source.js';
import { mergedSource, type MergedType } from './merged-source.js';

/** Opens a source, and if it is an adapter, merges it into its base. */
export async function openWithBase(
  ref: SourceRef,
  type: MergedType,
  options: SourceOptions,
  earlier?: PinnedSource,
): Promise<Source> {
  const adapter = await openSource(ref, options, earlier);
  const saved = ref.type === 'disk' && !adapter.gguf && (await readSmallFile(adapter, ADAPTER_CONFIG_FILE));
  if (!saved) return adapter;
  const config = parseJsonObject(ADAPTER_CONFIG_FILE, saved);
  const base = await openSource(parseSourceRef(String(config.base_model_name_or_path)), options, earlier?.base);
  return mergedSource({ adapter, config, base, type });
}
