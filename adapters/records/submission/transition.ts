import type { Kysely } from 'kysely';
import type { Phase, RecordedStatus } from '../../../domain/submission/run.js';
import { canMove, isOpen, type Status } from '../../../domain/submission/status.js';
import { dropHolds, findHolds, forget, holdsOfSubmission } from '../capacity/holds.js';
import type { Hold, Tables } from '../database/tables.js';
import { Evaluations } from '../evaluation/evaluations.js';
import { routesChanged } from '../inference/routes.js';
import {
  closeMeasurement,
  openMeasurement,
  openMeasurementsOf,
  type NewMeasurement,
} from '../measurement/measurements.js';
import type { Edit } from './edit.js';
import { appendEvents } from './events.js';
import { dropToken } from './hub-tokens.js';
import { endOpenStage } from './stages.js';

export interface Transition extends Phase {
  to: Status;
  reason: string;
  actor: string;
  request_id?: string;
}

const MAY_HOLD: Record<Status, Hold['kind'][]> = {
  pending: ['artifact'],
  deployed: ['artifact', 'service', 'slot', 'model'],
  inactive: ['artifact'],
  failed: [],
  cancelled: [],
  torndown: [],
};

/** Ends the phase and all that belongs to it, and begins the next. */
export async function changeStatus(
  edit: Edit,
  { to, reason, actor, request_id, ...at }: Transition,
  measure: NewMeasurement[],
): Promise<void> {
  const { trx, submission, set } = edit;
  if (!canMove(submission.status, to)) throw new Error(`${submission.id} cannot go from ${submission.status} to ${to}`);
  await dropHolds(trx, { kind: 'processor', holder: submission.id });
  const held = await holdsOfSubmission(trx, submission.id);
  const left = held.find(({ kind }) => !MAY_HOLD[to].includes(kind));
  if (left) throw new Error(`${submission.id} cannot be ${to} while it holds the ${left.kind} ${left.name}`);

  await endOpenStage(edit, 'done');
  for (const open of await openMeasurementsOf(trx, submission.id)) {
    await closeMeasurement(trx, open, 'cancelled', `It stopped, because the model is ${to}`);
  }
  if (to !== 'pending' && to !== 'deployed')
    await new Evaluations(trx).halt({ submission_id: submission.id }, `The model is ${to}: ${reason}`);
  await forget(trx, { kind: 'model', name: submission.id });
  if (!isOpen(to)) {
    await dropHolds(trx, { kind: 'model', name: submission.id });
    await dropToken(trx, submission.id);
  }
  await routesChanged(trx);
  const phase = at.phase + 1;
  const now = new Date().toISOString();
  const isAsleep = submission.status === 'inactive' && to === 'deployed';
  await set({
    status: to,
    status_reason: reason,
    status_actor: actor,
    status_changed_at: now,
    phase,
    fenced: 0,
    last_used_at: null,
    health: to === 'deployed' ? 'healthy' : null,
    health_reason: null,
    sleep: isAsleep ? 'asleep' : null,
    sleep_reason: isAsleep ? reason : null,
    sleep_changed_at: isAsleep ? now : null,
    deployment: submission.deployment + Number(to === 'pending'),
  });
  const message = `${to}: ${reason}`;
  await appendEvents(trx, submission.id, [
    { key: `${phase}:status`, type: 'status', source: 'slipway', message, status: to, reason, actor, request_id },
  ]);
  for (const each of measure) await openMeasurement(trx, submission, each);
}

export async function recordedStatus(db: Kysely<Tables>, id: string): Promise<RecordedStatus> {
  const {
    service_name: name,
    sleep,
    ...standing
  } = await db
    .selectFrom('submissions')
    .select(['status', 'status_reason as reason', 'phase', 'service_name', 'sleep'])
    .where('id', '=', id)
    .executeTakeFirstOrThrow();
  const [service] = await findHolds(db, { kind: 'service', name });
  const open = await openMeasurementsOf(db, id);
  const measuring = open.map(({ submission_id, kind, lease }) => ({ submission_id, kind, lease }));
  // The lease of one that was falling asleep may have ended.
  return { ...standing, lease: sleep === 'falling' ? undefined : service?.lease, measuring };
}
