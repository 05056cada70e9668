import type { UnfinishedDeletion } from '../../adapters/records/deletion/deletions.js';
import { CHILD_KINDS } from '../../domain/measurement/kinds.js';
import { conversionName, measurementName } from '../../domain/support/temporal-names.js';
import type { Services } from '../support/services.js';
import type { Survey } from './survey.js';

const AT_ONCE = 50;
/** Long enough for Temporal's index to have heard of a run that began just before the deletion. */
const INDEX_LAG_MS = 5000;

/** The histories of deleted submissions. Their artifacts are marked, and go as any marked artifact does. */
export async function compareDeletions({ services, actions }: Survey): Promise<void> {
  const unfinished = await services.records.deletions.unfinished(AT_ONCE);
  if (unfinished.length === 0) return;
  // One after another, so that deleting thousands does not crowd out the runs.
  const run = async (): Promise<void> => {
    for (const each of unfinished) await deleteHistories(services, each);
  };
  actions.push({ what: 'ask Temporal to delete the histories of deleted submissions', run });
}

async function deleteHistories({ records, temporal }: Services, deletion: UnfinishedDeletion): Promise<void> {
  const { id, deleted_at, submitted_at, workflows, artifact } = deletion;
  const isSettled = Date.now() - Date.parse(deleted_at) > INDEX_LAG_MS;
  const isOwn = (await temporal.submittedAt(id)) === submitted_at || (await temporal.stateOf(id)) === 'missing';
  const own = isOwn ? [...CHILD_KINDS.map((kind) => measurementName({ submission_id: id, kind })), id] : [];
  let found = 0;
  for (const workflowId of [...own, ...workflows]) found += await temporal.histories.delete(workflowId);
  // The same weights may have been submitted again since.
  if (artifact) found += await temporal.histories.delete(conversionName(artifact), new Date(deleted_at));
  if (found === 0 && isSettled) await records.deletions.finish(id);
}
