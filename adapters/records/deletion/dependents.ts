import type { Kysely } from 'kysely';
import type { StoredComparison } from '../../../domain/evaluation/stored.js';
import { isRollingOut } from '../../../domain/rollout/status.js';
import { isOpen } from '../../../domain/submission/status.js';
import type { Submission } from '../../../domain/submission/stored.js';
import { Refusal } from '../../../domain/support/errors.js';
import type { SubmissionRow, Tables } from '../database/tables.js';
import { contains } from '../database/text.js';
import { fromRow } from '../submission/submissions.js';

/** The submission cannot be deleted yet. */
export class StillNeeded extends Refusal {
  override readonly name = 'StillNeeded';
}

/** What makes no sense without a submission, and is deleted with it. */
export interface Dependents {
  trials: SubmissionRow[];
  comparisons: string[];
  battleRuns: string[];
  rollouts: string[];
}

/** Throws `StillNeeded` if the submission has not ended, or something that has not ended rests on it. */
export async function dependentsOf(trx: Kysely<Tables>, { id, status, gate }: Submission): Promise<Dependents> {
  const refuse = (why: string): StillNeeded => new StillNeeded(`Cannot delete ${id}: ${why}`);
  if (isOpen(status)) throw refuse(`it is ${status}. Tear it down first.`);

  const alias = await trx
    .selectFrom('aliases')
    .select('name')
    .where((row) => row.or([row('submission_id', '=', id), contains('split', `"${id}"`)]))
    .executeTakeFirst();
  if (alias) throw refuse(`the alias ${alias.name} leads to it. Move or remove the alias first.`);

  const rollouts = await trx
    .selectFrom('rollouts')
    .selectAll()
    .where(contains('body', `"candidate":"${id}"`))
    .execute();
  const open = rollouts.find(isRollingOut);
  if (open) throw refuse(`${open.rollout_id} has yet to end. Abort it.`);

  const submissions = trx.selectFrom('submissions').selectAll();
  const readers = await submissions
    .where('status', '=', 'pending')
    .where((row) => row.or([contains('gate', `"stored_by":"${id}"`), row('id', '=', gate.trial_for ?? '')]))
    .execute();
  if (readers[0]) throw refuse(`${readers[0].id} is pending, and may still need it. Wait for that, or cancel it.`);

  // Anyone may set the label, so it only narrows the search.
  const labelled = trx
    .selectFrom('labels')
    .select('submission_id')
    .where((row) => row.and({ key: 'trial_for', value: id }));
  const trials = (await submissions.where('id', 'in', labelled).execute()).filter(
    (row) => fromRow(row).gate.trial_for === id,
  );
  const trial = trials.find((each) => isOpen(each.status));
  if (trial) throw refuse(`its trial ${trial.id} is ${trial.status}. Tear that down first.`);

  const comparisons = (
    await trx
      .selectFrom('comparisons')
      .selectAll()
      .where(contains('body', `"${id}"`))
      .execute()
  )
    .filter(({ body }) => (JSON.parse(body) as StoredComparison).models.includes(id))
    .map(({ comparison_id, status }) => ({ name: comparison_id, status }));
  const battleRuns = await trx
    .selectFrom('battle_runs')
    .select(['run_id as name', 'status'])
    .where((row) => row.or([row('judge', '=', id), contains('models', `"${id}"`)]))
    .execute();
  const running = [...comparisons, ...battleRuns].find((each) => each.status === 'running');
  if (running) throw refuse(`it is in ${running.name}, which is running. Wait for that, or cancel it.`);
  return {
    trials,
    rollouts: rollouts.map(({ rollout_id }) => rollout_id),
    comparisons: comparisons.map(({ name }) => name),
    battleRuns: battleRuns.map(({ name }) => name),
  };
}
