import type { Kysely } from 'kysely';
import type { EvaluationPlan } from '../../../domain/evaluation/stored.js';
import type { LeftInTemporal } from '../../../domain/submission/deletion.js';
import { artifactOfConversion } from '../../../domain/support/temporal-names.js';
import { dropHolds, findHolds } from '../capacity/holds.js';
import type { SubmissionRow, Tables } from '../database/tables.js';
import { answersIdOf } from '../evaluation/tables.js';
import { fromRow } from '../submission/submissions.js';
import { forgetUsageOf } from '../usage/usage.js';
import { eraseFromBattles } from './battles.js';
import { dependentsOf } from './dependents.js';
import { eraseEvents } from './events.js';
import { keyDigestOf, repoDigestOf } from './tables.js';

/** The tables whose rows go by their `submission_id` alone. */
const OWN_ROWS = [
  'labels',
  'search_texts',
  'sent_signals',
  'measurements',
  'replies',
  'evaluations',
  'upload_uses',
  'feedback',
  'feedback_sums',
  'rollout_tallies',
] as const;

/** Deletes a submission's rows within a transaction, and leaves one in `deletions`. Returns what went with it. */
export async function erase(trx: Kysely<Tables>, row: SubmissionRow, actor: string): Promise<string[]> {
  const { id, number, service_name, version, idempotency_key } = row;
  const submission = fromRow(row);
  const { trials, comparisons, battleRuns, rollouts } = await dependentsOf(trx, submission);

  for (const each of comparisons) await trx.deleteFrom('comparisons').where('comparison_id', '=', each).execute();
  for (const each of battleRuns) await trx.deleteFrom('battle_runs').where('run_id', '=', each).execute();
  for (const each of rollouts) {
    for (const table of ['rollouts', 'rollout_tallies'] as const)
      await trx.deleteFrom(table).where('rollout_id', '=', each).execute();
  }
  const standIn = await eraseFromBattles(trx, id);
  const deliveries = await eraseEvents(trx, id);
  await eraseAnswers(trx, id);
  for (const table of OWN_ROWS) await trx.deleteFrom(table).where('submission_id', '=', id).execute();
  await forgetUsageOf(trx, id);
  await handOverClaims(trx, id);
  await trx.updateTable('follows').set({ last_submission: null }).where('last_submission', '=', id).execute();
  await trx
    .deleteFrom('pause_causes')
    .where('key', 'in', [`record ${id}`, `workflow ${id}`])
    .execute();
  await trx.deleteFrom('submissions').where('id', '=', id).execute();

  const left: LeftInTemporal = {
    submitted_at: row.created_at,
    workflows: [...comparisons, ...battleRuns, ...rollouts, ...deliveries],
    artifact: await giveUpArtifact(trx, submission.inspected?.artifact),
  };
  await trx
    .insertInto('deletions')
    .values({
      id,
      number,
      service_name,
      repo_digest: repoDigestOf(row.model_repo),
      version,
      key_digest: idempotency_key === null ? null : keyDigestOf(row.developer_uid, idempotency_key),
      deleted_at: new Date().toISOString(),
      deleted_by: actor,
      ...standIn,
      left_in_temporal: JSON.stringify(left),
    })
    .execute();

  const gone = [...comparisons, ...battleRuns, ...rollouts];
  for (const trial of trials) gone.push(trial.id, ...(await erase(trx, trial, actor)));
  return gone;
}

async function eraseAnswers(trx: Kysely<Tables>, id: string): Promise<void> {
  const query = trx.selectFrom('evaluations').select(['evaluation_id', 'plan']).where('submission_id', '=', id);
  for (const { evaluation_id, plan } of await query.execute()) {
    const answers_id = answersIdOf(id, JSON.parse(plan) as EvaluationPlan);
    await trx.deleteFrom('answers').where('answers_id', '=', answers_id).execute();
    await trx.deleteFrom('scores').where('evaluation_id', '=', evaluation_id).execute();
  }
}

/** A conversion queues in the name of the first submission that wanted it, and may go on for another. */
async function handOverClaims(trx: Kysely<Tables>, id: string): Promise<void> {
  const query = trx.selectFrom('claims').select(['kind', 'name', 'holder', 'lease']).where('submission_id', '=', id);
  for (const hold of await query.execute()) {
    const [heir] = await findHolds(trx, { kind: 'artifact', name: artifactOfConversion(hold.holder) ?? '' });
    if (!heir) await dropHolds(trx, hold);
    else
      await trx
        .updateTable('claims')
        .set({ submission_id: heir.holder })
        .where((row) => row.and(hold))
        .execute();
  }
}

/** Returns the artifact unless another holds it. If it is cached, it gets a mark that the reconciler takes for overdue. */
async function giveUpArtifact(trx: Kysely<Tables>, name: string | undefined): Promise<string | undefined> {
  if (name === undefined || (await findHolds(trx, { kind: 'artifact', name })).length > 0) return undefined;
  await trx
    .updateTable('unheld')
    .set({ marked: 1, since: new Date(0).toISOString() })
    .where((row) => row.and({ kind: 'artifact', name, marked: 0 }))
    .execute();
  return name;
}
