import { ApplicationFailure, CancellationScope, continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { RecordedStatus, SubmissionState } from '../../domain/submission/run.js';
import { isOpen, type OpenStatus, type Status } from '../../domain/submission/status.js';
import { activities, uniqueId } from '../support/activities.js';
import { verdictOf } from '../support/failures.js';
import { Children } from './children.js';
import { indexStatus, show } from '../support/display.js';
import { Inbox } from './inbox.js';
import { phaseOf, runPipeline } from './pipeline.js';
import { isRedeploy, nextTransition, takeRequest, type Transition, type Run } from './requests.js';
import { plannedDeactivation, deactivateIfUnused, timeToDeactivation } from './auto-deactivation.js';

/** Undefined means that the status stays. */
type Step = (run: Run) => Promise<Transition | undefined>;

const STEPS: Record<OpenStatus, Step> = { pending, deployed, inactive };
const DEATH_LIMIT = 5;
const DEATH_WINDOW_MINUTES = 10;
/** A request that wakes the model may have to wait for a worker to replay it. */
const LONGEST_HISTORY_ASLEEP = 150;

/** One submission, from its first status to its last. */
export async function submission(state: SubmissionState): Promise<{ status: Status; reason: string }> {
  const inbox = new Inbox();
  const children = new Children(({ under_minimum, reason }) => {
    if (under_minimum) state.retirement = { reason, due: Date.now(), urgent: true };
  });
  const run: Run = { state, inbox, children };
  if (state.recovering) inbox.resyncWanted = true;

  // Temporal's Cancel reaches the loop through the inbox, so that it cannot cut a clean-up short.
  await CancellationScope.nonCancellable(async () => {
    while (isOpen(state.status)) {
      show(state);
      const isAsked = inbox.hasRequests || inbox.hasChores;
      const quiet = state.status !== 'pending' && !isAsked && children.count === 0;
      const { continueAsNewSuggested, historyLength } = workflowInfo();
      const isLong = continueAsNewSuggested || (run.hasSlept && historyLength > LONGEST_HISTORY_ASLEEP);
      if (quiet && isLong) await continueAsNew<typeof submission>(state);
      const transition = await (inbox.resyncWanted ? resync : STEPS[state.status])(run);
      if (transition) await applyTransition(transition, run);
    }
    show(state);
    while (inbox.requests.length > 0) await takeRequest(run);
  });

  if (state.status === 'cancelled' && inbox.cancellation) throw inbox.cancellation;
  if (state.status === 'failed') throw ApplicationFailure.nonRetryable(state.reason, 'SubmissionFailed');
  return { status: state.status, reason: state.reason };
}

function pending(run: Run): Promise<Transition | undefined> {
  const { state } = run;
  const lease = (state.lease ??= uniqueId());
  return unlessInterrupted(run, async () => {
    const { ok, reason } = await runPipeline(state, lease).catch(verdictOf);
    if (ok) return { to: 'deployed', reason, actor: 'slipway' };
    return { to: isRedeploy(state) ? 'inactive' : 'failed', reason, actor: 'slipway', failed: true };
  });
}

async function deployed(run: Run): Promise<Transition | undefined> {
  const { state, inbox, children } = run;
  if (inbox.hasRequests) return nextTransition(run);
  const wait = timeToDeactivation(run);
  if (state.retirement && wait !== undefined && wait <= 0) return deactivateIfUnused(run, state.retirement);
  if (inbox.wakeWanted) return unlessInterrupted(run, () => wake(run));
  if (inbox.repairWanted) return unlessInterrupted(run, () => repair(run));

  const measuring = children.count;
  await inbox.until(() => inbox.hasChores || children.count !== measuring, wait);
  return undefined;
}

async function inactive(run: Run): Promise<Transition | undefined> {
  run.inbox.repairWanted = run.inbox.wakeWanted = false;
  await run.inbox.until(() => run.inbox.resyncWanted);
  return nextTransition(run);
}

async function repair({ state, inbox }: Run): Promise<Transition | undefined> {
  const recent = state.deaths.filter((time) => Date.now() - time < DEATH_WINDOW_MINUTES * 60_000);
  const excess = recent.length + 1 - DEATH_LIMIT;
  const repaired = await activities('Bring the engine back')
    .repair({ ...phaseOf(state), lease: state.lease ?? '', give_up: excess >= 0, excess_deaths: Math.max(0, excess) })
    .catch(verdictOf);
  inbox.repairWanted = false;
  if (!repaired.ok) return { to: 'inactive', reason: repaired.reason, actor: 'slipway', failed: true };
  state.deaths = repaired.died ? [...recent, Date.now()] : recent;
  return undefined;
}

async function wake(run: Run): Promise<Transition | undefined> {
  const { state, inbox } = run;
  const lease = (state.lease ??= uniqueId());
  const woken = await activities('Wake it')
    .wake({ ...phaseOf(state), lease })
    .catch(verdictOf);
  inbox.wakeWanted = false;
  run.hasSlept = true;
  if (!woken.ok)
    return { to: 'inactive', reason: `It could not wake: ${woken.reason}`, actor: 'slipway', failed: true };
  if (!woken.awake) state.lease = uniqueId();
  return undefined;
}

async function resync(run: Run): Promise<undefined> {
  const { state, inbox } = run;
  inbox.resyncWanted = false;
  const recorded = await activities('Read the record').standing(phaseOf(state));
  if (recorded.phase === state.phase && !state.recovering) return undefined;
  // The lost run may have been in a repair, or have begun to clean up, which a repair finds out.
  if (state.recovering) inbox.repairWanted = recorded.status === 'deployed';
  delete state.recovering;
  await run.children.stop();
  await adopt(recorded, run);
  if (recorded.status === 'deployed' && recorded.under_minimum) {
    state.retirement = { reason: recorded.under_minimum, due: Date.now(), urgent: true };
  }
  return undefined;
}

/** Runs `work`, but stops it, and waits until it has stopped, for the first request that changes the status. */
async function unlessInterrupted(
  run: Run,
  work: () => Promise<Transition | undefined>,
): Promise<Transition | undefined> {
  const scope = new CancellationScope();
  let finished = false;
  run.isWorking = true;
  const result = scope.run(work).finally(() => {
    finished = true;
    run.isWorking = false;
  });
  while (!finished) {
    await run.inbox.until(() => finished);
    const transition = finished ? undefined : await nextTransition(run);
    if (transition) {
      scope.cancel();
      await result;
      return transition;
    }
  }
  return result;
}

/** Cleans up first, so that a status is written only once it is true. */
async function applyTransition({ failed, request, ...transition }: Transition, run: Run): Promise<void> {
  const { state, inbox, children } = run;
  const { to } = transition;
  if (to !== 'pending' && to !== 'deployed') {
    show(state, `Cleaning up, to become ${to}`);
    await children.stop();
    const stage_outcome = failed ? 'failed' : 'cancelled';
    await activities(`Clean up, to become ${to}`).cleanUp({ ...phaseOf(state), to, stage_outcome });
  }
  const change = { ...phaseOf(state), ...transition, request_id: request?.request_id, lease: uniqueId() };
  // After a reset, or a power cut that cost Temporal its last commits, the record is ahead. The run goes on from there.
  const recorded = await activities(`Record the status ${to}`).transition(change);
  if (request && recorded.status !== to) inbox.requests.unshift(request);
  await adopt(recorded, run);
}

async function adopt(
  { status, reason, phase, lease, measuring }: RecordedStatus,
  { state, children }: Run,
): Promise<void> {
  Object.assign(state, { status, reason, phase, lease, deaths: [] });
  state.retirement = status === 'deployed' ? plannedDeactivation(state) : undefined;
  indexStatus(status);
  for (const measurement of measuring) await children.start(measurement);
}
