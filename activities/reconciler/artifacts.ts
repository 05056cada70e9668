import { rootMessageOf } from '../../domain/support/errors.js';
import { within } from '../../domain/support/time-limit.js';
import { deleteArtifact } from '../submission/clean-up.js';
import type { Survey } from './survey.js';

/** Whoever marks an artifact deletes it. The reconciler steps in only for one that has stayed marked. */
const STALE_MARK_MS = 30_000;
export const STORE_TIMEOUT_MS = 5000;

export async function compareArtifacts(found: Survey): Promise<void> {
  const { services, attempt, actions, notes } = found;
  const { records, settings } = services;
  const deletion = (name: string, mark: () => Promise<boolean>) => async (): Promise<void> => {
    if (await mark()) await deleteArtifact(services, name, attempt);
  };

  const ago = (milliseconds: number): Date => new Date(Math.max(0, Date.now() - milliseconds));
  for (const { name, marked } of await records.holds.dueForDeletion(
    'artifact',
    ago(settings.store_keep * 1000),
    ago(STALE_MARK_MS),
  )) {
    const run = deletion(name, () => records.holds.mark({ kind: 'artifact', name }));
    actions.push({
      what: `delete the artifact ${name}`,
      holdReason: marked ? 'restore' : 'records',
      reclaims: 'artifact',
      run,
    });
  }

  // An outage of the store must hold up no repair.
  const abandoned = await within(STORE_TIMEOUT_MS, abandonedUploads(found)).catch((error: unknown) => {
    notes.push(`Cannot look for abandoned uploads: ${rootMessageOf(error)}`);
  });
  for (const name of abandoned ?? []) {
    const run = deletion(name, () => records.holds.markUnlessHeld({ kind: 'artifact', name }));
    actions.push({ what: `delete the abandoned upload ${name}`, holdReason: 'records', reclaims: 'upload', run });
  }
}

/** Only under names that this installation has lately written to. What else is in the store is somebody else's. */
async function abandonedUploads({ services: { records, store }, holds }: Survey): Promise<string[]> {
  const held = new Set(holds.map(({ name }) => name));
  const suspects = (await records.leftovers.suspects()).filter((name) => !held.has(name));
  const stored = new Set(suspects.length > 0 ? await store.list() : []);
  const abandoned: string[] = [];
  for (const name of suspects) if (stored.has(name) && !(await store.manifest(name))) abandoned.push(name);
  return abandoned;
}
