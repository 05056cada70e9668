import type { WorkflowState } from '../../client/temporal/index.js';
import { isOpen } from '../../domain/submission/status.js';
import { neverStarted } from '../../domain/submission/stored.js';
import { cleanUp } from '../submission/clean-up.js';
import { warning } from '../support/log-lines.js';
import { logChange } from '../submission/status.js';
import type { Survey } from './survey.js';

/** A workflow shows its status a moment after it has recorded it. */
const LAG_MS = 10_000;

/** Each open record against its workflow, and each running workflow against its record. */
export async function compareSubmissions(found: Survey): Promise<void> {
  const { services, open, running, stateOf, inconsistencies, notes } = found;
  for (const { id, status } of open.values()) {
    const state = await stateOf(id);
    if (state !== 'running') await withoutWorkflow(found, id, state);
    else if ((running.get(id)?.status ?? status) !== status) await outOfStep(found, id);
  }
  for (const [id, { type }] of running) {
    if (type !== 'submission' || open.has(id)) continue;
    if (await services.records.submissions.get(id)) {
      await outOfStep(found, id);
      continue;
    }
    if (!(await services.records.deletions.get(id))) {
      inconsistencies.push({ key: `workflow ${id}`, what: `Temporal runs ${id}, which has no record` });
    } else if ((await services.temporal.stateOf(id)) !== 'running') continue;
    notes.push(`${id} runs in Temporal and has no record. Terminate it there to free what it holds.`);
  }
}

async function withoutWorkflow(found: Survey, id: string, state: WorkflowState): Promise<void> {
  const { services, attempt, actions, inconsistencies } = found;
  const { records, temporal } = services;
  const shown = await temporal.statusShownBy(id);
  // Read again: the workflow may have written its last status and closed since the list was made.
  const submission = await records.submissions.get(id);
  if (!submission || !isOpen(submission.status)) return;
  if (state === 'missing' && neverStarted(submission)) {
    return void actions.push({ what: `start ${id}`, about: id, run: () => temporal.startSubmission(submission) });
  }
  if (state === 'missing') {
    // The server may have started it just now.
    if ((await temporal.stateOf(id)) !== 'missing') return;
    const run = async (): Promise<void> => {
      await temporal.startSubmission(submission);
      const message = 'Its workflow was not in Temporal any more, and was started again from the record';
      await records.events.append(id, [warning('reconciler', `recovered:${Date.now()}`, message)]);
    };
    return void actions.push({ what: `start ${id} again from its record`, about: id, holdReason: 'restore', run });
  }

  const ended = shown && !isOpen(shown) ? shown : undefined;
  const how = `${ended ? `ended as ${ended}` : `was ${state}`} in Temporal`;
  if (ended) {
    inconsistencies.push({
      key: `record ${id}`,
      what: `${id} is ${submission.status}, but its workflow ${how}`,
      about: id,
    });
  }
  const at = { submission_id: id, phase: submission.phase, to: ended ?? 'failed' } as const;
  actions.push({
    what: `clean up after ${id}, whose workflow ${how}`,
    about: id,
    holdReason: ended && 'records',
    reclaims: 'submission',
    run: async () => {
      await cleanUp(services, { ...at, stage_outcome: 'failed' }, attempt);
      const change = { ...at, reason: `Its workflow ${how}`, actor: 'reconciler' };
      logChange(change, await records.phases.transition(change));
    },
  });
}

async function outOfStep({ services: { records, temporal }, actions }: Survey, id: string): Promise<void> {
  const shown = await temporal.statusShownBy(id);
  const record = await records.submissions.get(id);
  if (!record || record.status === shown || Date.now() - Date.parse(record.status_changed_at) < LAG_MS) return;
  const run = (): Promise<boolean> => temporal.signal(id, 'resync');
  actions.push({
    what: `take the workflow of ${id} from ${shown} to ${record.status}`,
    about: id,
    holdReason: 'records',
    run,
  });
}
