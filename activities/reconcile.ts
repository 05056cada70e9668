import { log } from '@temporalio/activity';
import type { WorkflowState } from '../client/temporal.js';
import { rootMessageOf } from '../domain/errors.js';
import type { ReclaimedKind } from '../domain/reclaimed.js';
import { isOpen } from '../domain/status.js';
import { neverStarted, type Submission } from '../domain/stored-submission.js';
import { artifactOfConversion, CAPACITY_WORKFLOW } from '../domain/temporal-names.js';
import type { Attempt } from './attempt.js';
import { cleanUp, deleteArtifact, isWorkload, removeHeld } from './clean-up.js';
import type { Services } from './services.js';
import { logChange } from './status.js';
import { startDeliveries } from './webhooks.js';

interface Action {
  what: string;
  /** The submission that it is for, if it is for one. */
  about?: string;
  /** It deletes because something is absent, which a wrong database or namespace would explain too. */
  doubt?: 'orphan' | 'unheld';
  run: () => Promise<unknown>;
}

const NOTES_KEPT = 100;
/** Whoever marks an artifact deletes it. The reconciler steps in only for one that has stayed marked. */
const STALE_MARK_MS = 30_000;

/** Makes a pass every `reconciler.interval`, for `seconds`. Returns what it did, and what it would not. */
export async function reconcile(
  services: Services,
  { seconds }: { seconds: number },
  attempt: Attempt,
): Promise<{ notes: string[] }> {
  const notes = new Set<string>();
  const note = (text: string, submission_id?: string): void => {
    if (!notes.has(text)) log.warn(text, { submission_id });
    if (notes.size < NOTES_KEPT) notes.add(text);
  };
  // Actions run beside the passes, so that a slow clean-up holds up no repair.
  const underWay = new Map<string, Promise<unknown>>();
  let delivering: Promise<void> | undefined;

  while (attempt.seconds() < seconds || underWay.size > 0) {
    delivering ??= startDeliveries(services)
      .catch((error: unknown) => note(`Failed to start the webhooks' deliveries: ${rootMessageOf(error)}`))
      .finally(() => (delivering = undefined));
    for (const { what, about, run } of await safeActions(services, attempt, note)) {
      if (underWay.has(what)) continue;
      const running = run().then(
        () => note(`Done: ${what}`, about),
        (error: unknown) => note(`Failed to ${what}: ${rootMessageOf(error)}`, about),
      );
      underWay.set(
        what,
        running.finally(() => underWay.delete(what)),
      );
    }
    await attempt.sleep(Math.min(services.settings.reconciler.interval, seconds) * 1000);
  }
  await delivering;
  return { notes: [...notes] };
}

async function safeActions(services: Services, attempt: Attempt, note: (text: string) => void): Promise<Action[]> {
  let actions: Action[];
  try {
    actions = await compare(services, attempt);
  } catch (error) {
    note(`Did nothing, because the records, Temporal or the runtime cannot be read: ${rootMessageOf(error)}`);
    return [];
  }
  const { max_orphans } = services.settings.reconciler;
  const orphans = actions.filter(({ doubt }) => doubt === 'orphan').length;
  if (orphans <= max_orphans) return actions;
  note(
    `Found ${orphans} orphans at once, and left them all. Check that the database and the Temporal namespace are ` +
      `the right ones. If they are, raise reconciler.max_orphans (${max_orphans}).`,
  );
  return actions.filter(({ doubt }) => !doubt);
}

/** Only reads, so that a pass that cannot see does nothing. */
async function compare(services: Services, attempt: Attempt): Promise<Action[]> {
  const { records, runtime, temporal, settings } = services;
  // In this order: a hold is taken before its workload is made, and by a workflow that is running.
  const workloads = await runtime.list();
  const allHolds = await records.holds.find();
  const holds = allHolds.filter(isWorkload);
  const queued = await records.claims.waiting();
  const obstacles = await records.obstacles.all();
  const open = await records.submissions.open();
  const runs = await records.battleRuns.list({ status: 'running' });
  const isPaused = (await records.pause.get()) !== null;
  const running = await temporal.runningIds();
  const stateOf = (id: string): Promise<WorkflowState> | 'running' =>
    running.has(id) ? 'running' : temporal.stateOf(id);
  const count = (kind: ReclaimedKind) => (): Promise<void> => records.monitoring.countReclaimed(kind);
  const actions: Action[] = [];

  for (const { id, status, service_name } of open) {
    const state = await stateOf(id);
    if (state !== 'running') {
      // Read again: the workflow may have written its last status and closed since the list was made.
      const submission = await records.submissions.get(id);
      if (submission && isOpen(submission.status)) actions.push(withoutWorkflow(services, submission, state, attempt));
    } else if (status === 'deployed') {
      const service = holds.find(({ kind, name }) => kind === 'service' && name === service_name);
      const seen = service && (await runtime.observe(service));
      if (!service || seen?.state !== 'running') {
        actions.push({ what: `ask for a repair of ${id}`, about: id, run: () => temporal.signal(id, 'repair') });
      } else if (seen.obstacle?.waits_for !== obstacles.find(({ name }) => name === service_name)?.waits_for) {
        const run = (): Promise<void> => records.obstacles.set(service, 'deploy', seen.obstacle?.waits_for);
        actions.push({ what: `say what the replicas of ${id} wait for`, about: id, run });
      }
    }
  }

  for (const hold of holds.filter(({ kind }) => kind === 'job')) {
    const state = await stateOf(hold.holder);
    if (state === 'running') continue;
    actions.push({
      what: `remove the job ${hold.name}`,
      doubt: state === 'missing' ? 'orphan' : undefined,
      run: () => removeHeld(services, hold).then(count('job')),
    });
  }

  // A submission's own turns end with its clean-up, and a measurement's with its parent's.
  for (const hold of allHolds.filter(({ kind, holder }) => kind === 'processor' && artifactOfConversion(holder))) {
    if ((await stateOf(hold.holder)) === 'running') continue;
    actions.push({
      what: `take the processor from ${hold.holder}`,
      run: () => records.holds.release(hold).then(count('processor')),
    });
  }
  if (queued.length > 0 && (await stateOf(CAPACITY_WORKFLOW)) !== 'running') {
    actions.push({ what: 'start the capacity workflow', run: () => temporal.wakeCapacity() });
  }

  for (const { run_id, judged, skipped } of runs) {
    const state = await stateOf(run_id);
    if (state === 'running') continue;
    const end = (): Promise<void> => records.battleRuns.end(run_id, 'failed', 'Its workflow ended early in Temporal');
    if (state === 'missing' && judged + skipped === 0)
      actions.push({ what: `start ${run_id}`, run: () => temporal.startBattleRun(run_id) });
    else actions.push({ what: `end ${run_id}`, run: end });
  }

  const held = new Set(holds.map(({ name, lease }) => `${name} ${lease}`));
  for (const workload of workloads.filter(({ name, lease }) => !held.has(`${name} ${lease}`))) {
    // After a restore, the workflow of an inactive model may know nothing of a service that it once made.
    const isInactive = open.some(({ id, status }) => id === workload.owner && status === 'inactive');
    if (!isInactive && (await stateOf(workload.owner)) === 'running') continue;
    actions.push({
      what: `remove the orphan ${workload.name}`,
      doubt: 'orphan',
      run: () => runtime.remove(workload).then(count('orphan')),
    });
  }

  const keptSince = new Date(isPaused ? 0 : Math.max(0, Date.now() - settings.store_keep * 1000));
  for (const name of await records.holds.dueForDeletion('artifact', keptSince, new Date(Date.now() - STALE_MARK_MS))) {
    const run = async (): Promise<void> => {
      if (!(await records.holds.mark({ kind: 'artifact', name }))) return;
      await deleteArtifact(services, name, attempt).then(count('artifact'));
    };
    actions.push({ what: `delete the artifact ${name}`, doubt: 'unheld', run });
  }
  return actions.filter(({ doubt }) => !isPaused || doubt !== 'orphan');
}

function withoutWorkflow(services: Services, submission: Submission, state: WorkflowState, attempt: Attempt): Action {
  const { id, phase } = submission;
  if (state === 'missing' && neverStarted(submission)) {
    return { what: `start ${id}`, about: id, run: () => services.temporal.startSubmission(submission) };
  }
  const how = state === 'missing' ? 'is not in Temporal any more' : `was ${state} in Temporal`;
  const at = { submission_id: id, phase, to: 'failed' } as const;
  return {
    what: `clean up after ${id}, whose workflow ${how}`,
    about: id,
    doubt: state === 'missing' ? 'orphan' : undefined,
    run: async () => {
      await cleanUp(services, { ...at, stage_outcome: 'failed' }, attempt);
      const change = { ...at, reason: `Its workflow ${how}`, actor: 'reconciler' };
      logChange(change, await services.records.phases.transition(change));
      await services.records.monitoring.countReclaimed('submission');
    },
  };
}
