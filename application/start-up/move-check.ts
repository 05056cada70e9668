import { Refusal } from '../../domain/support/errors.js';
import { placeOf } from '../../domain/workload/spec.js';
import type { Adapters } from '../../adapters/index.js';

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

/** Likewise, a service under another runtime, namespace or installation would keep its GPU for ever. */
export async function refuseAbandonedRuntime({ records, runtime }: Adapters): Promise<void> {
  const here = placeOf(runtime.render({ kind: 'job', name: 'any', owner: 'any', program: 'convert', args: [] }));
  for (const { holder } of await records.holds.find({ kind: 'service' })) {
    const manifest = (await records.submissions.get(holder))?.manifest;
    if (!manifest || placeOf(manifest) === here) continue;
    throw new Refusal(
      `The settings now say ${here}, but ${holder} still runs under ${placeOf(manifest)}. ` +
        'Set them back and deactivate it first. It can then be redeployed under the new ones.',
    );
  }
}
