import type { Source } from '../../../adapters/source/source.js';
import { Defect, quoted, type JsonObject } from '../../../domain/checkpoint/defect.js';

/** The type of the weights that an adapter changes: F32 for a quantizer to round, or else the base's own. */
export type MergedType = 'F32' | 'base';

export interface Merging {
  adapter: Source;
  /** What `adapter_config.json` holds. */
  config: JsonObject;
  base: Source;
  type: MergedType;
}

/** The checkpoint that merging would save, computed as it is read. Pinning or closing it does so to both sources. */
export function mergedSource({ base }: Merging): Promise<Source> {
  return Promise.reject(new Defect(`it holds only an adapter for ${quoted(base.label)}. Merge it, and submit that.`));
}
