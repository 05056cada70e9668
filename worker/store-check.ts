import type { Adapters } from '../adapters/index.js';
import { Refusal } from '../domain/errors.js';

/** Clean-up looks only in today's store. If an artifact that is held lies in another, teardown would leave it there. */
export async function refuseAbandonedStore({ records, store }: Adapters): Promise<void> {
  for (const { name, holder } of await records.holds.find({ kind: 'artifact' })) {
    const uri = (await records.submissions.get(holder))?.artifact_uri;
    if (!uri || uri === store.uri(name) || (await store.manifest(name))) continue;
    throw new Refusal(
      `The store has changed, but ${holder} still holds ${uri}. ` +
        `Set the store back and tear ${holder} down, or move its artifact to ${store.uri(name)}.`,
    );
  }
}
