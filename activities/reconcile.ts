import { log } from '@temporalio/activity';
import type { WorkflowState } from '../client/temporal.js';
import { rootMessageOf } from '../domain/errors.js';
import { isOpen } from '../domain/status.js';
import { initialState, neverStarted, type Submission } from '../domain/stored-submission.js';
import type { Attempt } from './attempt.js';
import { cleanUp, deleteArtifact, removeHeld } from './clean-up.js';
import type { Services } from './services.js';

interface Action {
  what: string;
  /** It rests on something being absent, which a wrong database or namespace would explain too. */
  orphan?: boolean;
  run: () => Promise<unknown>;
}

const NOTES_KEPT = 100;

/** Makes a pass every `reconciler.interval`, for `seconds`. Returns what it did, and what it would not. */
export async function reconcile(
  services: Services,
  { seconds }: { seconds: number },
  attempt: Attempt,
): Promise<{ notes: string[] }> {
  const notes = new Set<string>();
  while (attempt.seconds() < seconds) {
    for (const note of await reconcileOnce(services, attempt)) {
      if (!notes.has(note)) log.warn(note);
      if (notes.size < NOTES_KEPT) notes.add(note);
    }
    await attempt.sleep(Math.min(services.settings.reconciler.interval, seconds) * 1000);
  }
  return { notes: [...notes] };
}

export async function reconcileOnce(services: Services, attempt: Attempt): Promise<string[]> {
  let actions: Action[];
  try {
    actions = await compare(services, attempt);
  } catch (error) {
    return [`Did nothing, because the records, Temporal or the runtime cannot be read: ${rootMessageOf(error)}`];
  }

  const notes: string[] = [];
  const { max_orphans } = services.settings.reconciler;
  const orphans = actions.filter(({ orphan }) => orphan).length;
  if (orphans > max_orphans) {
    actions = actions.filter(({ orphan }) => !orphan);
    notes.push(
      `Found ${orphans} orphans at once, and left them all. Check that the database and the Temporal namespace are ` +
        `the right ones. If they are, raise reconciler.max_orphans (${max_orphans}).`,
    );
  }
  for (const { what, run } of actions) {
    attempt.signal.throwIfAborted();
    try {
      await run();
      notes.push(`Done: ${what}`);
    } catch (error) {
      notes.push(`Failed to ${what}: ${rootMessageOf(error)}`);
    }
  }
  return notes;
}

/** Decides everything before anything is deleted, so that a pass that cannot see does nothing. */
async function compare(services: Services, attempt: Attempt): Promise<Action[]> {
  const { records, runtime, temporal, settings } = services;
  // In this order: a hold is taken before its workload is made, and by a workflow that is running.
  const workloads = await runtime.list();
  const holds = (await records.holds.find()).filter(({ kind }) => kind !== 'artifact');
  const open = await records.submissions.open();
  const running = await temporal.runningIds();
  const stateOf = (id: string): Promise<WorkflowState> | 'running' =>
    running.has(id) ? 'running' : temporal.stateOf(id);
  const actions: Action[] = [];

  for (const { id, status } of open) {
    const state = await stateOf(id);
    if (state !== 'running') {
      // Read again: the workflow may have written its last status and closed since the list was made.
      const submission = await records.submissions.get(id);
      if (submission && isOpen(submission.status)) actions.push(withoutWorkflow(services, submission, state, attempt));
    } else if (status === 'deployed') {
      const service = holds.find(({ kind, holder }) => kind === 'service' && holder === id);
      if (service && (await runtime.observe(service)).state !== 'running') {
        actions.push({ what: `ask for a repair of ${id}`, run: () => temporal.signal(id, 'repair') });
      }
    }
  }

  for (const hold of holds.filter(({ kind }) => kind === 'job')) {
    const state = await stateOf(hold.holder);
    if (state === 'running') continue;
    actions.push({
      what: `remove the job ${hold.name}`,
      orphan: state === 'missing',
      run: () => removeHeld(services, hold),
    });
  }

  const held = new Set(holds.map(({ name, lease }) => `${name} ${lease}`));
  for (const workload of workloads.filter(({ name, lease }) => !held.has(`${name} ${lease}`))) {
    if ((await stateOf(workload.owner)) === 'running') continue;
    actions.push({ what: `remove the orphan ${workload.name}`, orphan: true, run: () => runtime.remove(workload) });
  }

  const keptSince = new Date(Math.max(0, Date.now() - settings.store_keep * 1000));
  for (const artifact of await records.holds.markUnheldSince('artifact', keptSince)) {
    actions.push({ what: `delete the artifact ${artifact}`, run: () => deleteArtifact(services, artifact, attempt) });
  }
  return actions;
}

function withoutWorkflow(services: Services, submission: Submission, state: WorkflowState, attempt: Attempt): Action {
  const { id, phase } = submission;
  if (state === 'missing' && neverStarted(submission)) {
    return { what: `start ${id}`, run: () => services.temporal.startSubmission(initialState(submission)) };
  }
  const how = state === 'missing' ? 'is not in Temporal any more' : `was ${state} in Temporal`;
  const at = { submission_id: id, phase, to: 'failed' } as const;
  return {
    what: `clean up after ${id}, whose workflow ${how}`,
    orphan: state === 'missing',
    run: async () => {
      await cleanUp(services, { ...at, stage_outcome: 'failed' }, attempt);
      await services.records.phases.transition({ ...at, reason: `Its workflow ${how}`, actor: 'reconciler' });
    },
  };
}
