import { z } from 'zod';
import type { PinnedSource } from '../inspection.js';
import { labelOf } from '../source.js';

/** An adapter's base, as a record or a dry run shows it. */
export const baseModel = z
  .object({ model_repo: z.string().describe('Its Hub repo, folder or s3:// address'), revision: z.string() })
  .nullable()
  .describe('Of an adapter, once inspected: the model that it is merged into');

export function baseModelOf(source: PinnedSource | undefined): z.output<typeof baseModel> {
  return source?.base ? { model_repo: labelOf(source.base.ref), revision: source.base.revision } : null;
}
