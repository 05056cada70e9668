import type { Amounts, Claim } from '../../../domain/capacity/queue.js';
import type { NewEvent } from '../../../domain/submission/events.js';
import type { Phase } from '../../../domain/submission/run.js';
import type { Manifest } from '../../../domain/workload/spec.js';
import { setNeeds, slotOf } from '../capacity/claims.js';
import { routesChanged } from '../inference/routes.js';
import { hasLogged, type Edit } from './edit.js';

export interface Resize {
  replicas: number;
  manifest: Manifest;
  needs: Amounts;
  /** Is given every other slot that is granted. */
  whyNot: (others: Claim[]) => string | undefined;
  /** Logged with the change, which is made only once for its key. */
  event: NewEvent;
}

export async function resize(
  { trx, submission, set, emit }: Edit,
  at: Phase,
  { replicas, manifest, needs, whyNot, event }: Resize,
): Promise<string | undefined> {
  if (await hasLogged(trx, at, event.key)) return undefined;
  const { own, others } = await slotOf(trx, submission.id);
  const shortage = whyNot(others);
  if (shortage) return shortage;
  if (replicas > submission.replicas) await setNeeds(trx, own, needs);
  await set({ replicas, manifest: JSON.stringify(manifest) });
  await routesChanged(trx);
  await emit([event]);
  return undefined;
}

export async function settleSlot({ trx, submission }: Edit, replicas: number, needs: Amounts): Promise<boolean> {
  if (submission.replicas === replicas) await setNeeds(trx, (await slotOf(trx, submission.id)).own, needs);
  return submission.replicas === replicas;
}
