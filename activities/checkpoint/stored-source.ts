import { finalModelIn } from '../../application/checkpoint/choose-models.js';
import { ggufsBelow } from '../../application/checkpoint/find-gguf.js';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { openSource } from '../../adapters/source/open.js';
import { withReader } from '../../adapters/source/reading.js';
import type { SourceOptions } from '../../adapters/source/source.js';
import { refuseUnlessAllowed } from '../../domain/access/allowed-sources.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Inspection } from '../../domain/checkpoint/inspection.js';
import { quantizationOf } from '../../domain/artifact/quantization.js';
import type { DryRunInput } from '../../domain/submission/run.js';
import { parseSourceRef, type SourceRef } from '../../domain/checkpoint/source.js';
import { warning } from '../support/log-lines.js';
import type { Services } from '../support/services.js';

const WEIGHTS = /\.(safetensors|gguf|bin|pth?)$/i;

/** Inspects the source. If that is gone, a resubmission takes what its earlier version found, while the artifact is stored. */
export async function inspectSourceOrStored(
  { records, store }: Services,
  candidate: DryRunInput,
  options: Parameters<typeof inspectSource>[2],
): Promise<Inspection> {
  const { id, request, gate } = candidate;
  const given = parseSourceRef(request.model_repo);
  const stored = gate.stored_by ? (await records.submissions.get(gate.stored_by))?.inspected : undefined;
  // If a folder's own model is gone, a checkpoint that is left in it must not stand in.
  const { ref, note } = stored ? { ref: given } : await finalModelIn(given, options);
  const base = request.base_model === undefined ? undefined : parseSourceRef(request.base_model);
  try {
    const usual = quantizationOf({ request, gate });
    const inspected = await inspectSource(ref, usual, { ...options, base });
    // The default depends on the kind of model.
    const fitting = quantizationOf({ request, gate, inspected });
    return {
      ...(fitting === usual ? inspected : await inspectSource(ref, fitting, { ...options, base })),
      choice: note,
    };
  } catch (error) {
    if (!(error instanceof Refusal) || !id || !gate.stored_by) throw error;
    if (!stored || !(await store.manifest(stored.artifact))) throw error;
    // An uploaded adapter never changes, so the stored weights are still its own once its base's upload is removed.
    const lacksBase = ref.type === 'upload' && base?.type === 'upload' && (await isGone(base, options));
    if (!lacksBase && !(await isGone(ref, options))) throw error;
    if (stored.source.base && gate.allowed_sources) refuseUnlessAllowed(stored.source.base.ref, gate.allowed_sources);
    const line = `${lacksBase ? request.base_model : request.model_repo} is gone, so it takes the stored weights of ${gate.stored_by}`;
    await records.events.append(id, [warning('inspect', 'stored', line)]);
    return stored;
  }
}

/** A source that still has weights is not gone, however unfit they are: old ones must not pass for them. */
async function isGone(ref: SourceRef, options: SourceOptions): Promise<boolean> {
  try {
    const source = await openSource(ref, options);
    try {
      if (source.gguf) return false;
      const files = await source.list();
      if (files) return !files.some((file) => WEIGHTS.test(file)) && (await ggufsBelow(source, files)).length === 0;
      return !(await withReader(source.open('config.json'), () => Promise.resolve(true)));
    } finally {
      await source.close();
    }
  } catch (error) {
    if (error instanceof Refusal) return true;
    throw error;
  }
}
