import { describeUser } from '../../../domain/capacity/holders.js';
import type { StageOutcome } from '../../../domain/submission/status.js';
import type { Submission } from '../../../domain/submission/stored.js';
import { findHolds, holdsOfSubmission, releaseShared } from '../capacity/holds.js';
import type { Hold } from '../database/tables.js';
import { routesChanged } from '../inference/routes.js';
import { PauseSwitch } from '../reconciler/pause.js';
import type { Edit } from './edit.js';
import { endOpenStage } from './stages.js';

export interface Use {
  /** In words. */
  users: string[];
  /** Until it will have been idle for long enough. */
  seconds_left: number;
}

export interface Fenced {
  submission: Submission;
  holds: Hold[];
}

export async function markUnused({ trx, submission }: Edit, idle: number, automatic: boolean): Promise<Use> {
  const thing = { kind: 'model', name: submission.id } as const;
  const users = (await findHolds(trx, thing)).map(describeUser);
  if (automatic && (await new PauseSwitch(trx).get())) users.push('the pause (`slipway resume` ends it)');
  const last = Date.parse(submission.last_used_at ?? submission.status_changed_at);
  const seconds_left = idle && Math.max(0, idle - (Date.now() - last) / 1000);
  if (users.length === 0 && seconds_left === 0) await releaseShared(trx, thing, submission.id, 'delete');
  return { users, seconds_left };
}

export async function fence(edit: Edit, stageOutcome: StageOutcome): Promise<Fenced> {
  const { trx, submission, set } = edit;
  await endOpenStage(edit, stageOutcome);
  await set({ fenced: 1 });
  await routesChanged(trx);
  await trx.updateTable('measurements').set({ fenced: 1 }).where('submission_id', '=', submission.id).execute();
  return { submission, holds: await holdsOfSubmission(trx, submission.id) };
}

export async function releaseArtifact(
  { trx, submission, set }: Edit,
  name: string,
  ifLast: 'cache' | 'delete',
): Promise<boolean> {
  await set({ artifact_uri: null });
  return releaseShared(trx, { kind: 'artifact', name }, submission.id, ifLast);
}
