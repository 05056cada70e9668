import { log } from '../../adapters/log.js';
import type { Records } from '../../adapters/records/index.js';
import type { Submission } from '../../domain/submission/stored.js';
import { rootMessageOf } from '../../domain/support/errors.js';

interface Starter {
  records: Records;
  temporal: { startSubmission(submission: Submission): Promise<boolean> };
}

/** Starts a new record's workflow, or leaves that to the reconciler. Returns the record as it then stands. */
export async function startRun({ records, temporal }: Starter, submission: Submission): Promise<Submission> {
  const { id } = submission;
  try {
    if (await temporal.startSubmission(submission)) return submission;
  } catch (error) {
    const message = `Temporal did not start the run (${rootMessageOf(error)}). It starts once Temporal and a worker are up.`;
    log.warn({ submission_id: id }, `${id}: ${message}`);
    await records.events.append(id, [{ type: 'log', level: 'warn', source: 'slipway', key: 'unstarted', message }]);
    return submission;
  }
  // It will never have a workflow to write its status.
  const reason =
    `Temporal has an earlier run named ${id} that this database does not know. ` +
    'Check the database setting. If it is right, resubmit to take the next version.';
  await records.phases.transition({ submission_id: id, phase: 0, to: 'failed', reason, actor: 'slipway' });
  return (await records.submissions.get(id))!;
}
