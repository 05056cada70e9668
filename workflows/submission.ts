import { ApplicationFailure, CancellationScope, continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { SubmissionState } from '../domain/run.js';
import { effectOf, type Signal } from '../domain/signals.js';
import { isOpen, type OpenStatus, type Status } from '../domain/status.js';
import { labelled, newLease } from './activities.js';
import { indexStatus, show } from './display.js';
import { Inbox, type Request } from './inbox.js';
import { phaseOf, runPipeline, verdictOf } from './pipeline.js';

/** Where a status leads, and why. */
interface Move {
  to: Status;
  reason: string;
  actor: string;
  /** The signal that asked for it. */
  request?: Request;
  /** A verdict or fault ended the stage under way, and not a person. */
  failed?: boolean;
}

/** Undefined means that the status stays. */
type Step = (state: SubmissionState, inbox: Inbox) => Promise<Move | undefined>;

const STEPS: Record<OpenStatus, Step> = { pending, deployed, inactive };
const DEATH_LIMIT = 5;
const DEATH_WINDOW_MINUTES = 10;
const SIGNAL_REASONS: Partial<Record<Signal, string>> = {
  cancel: 'Cancelled',
  deactivate: 'Deactivated',
  redeploy: 'Redeployed',
  teardown: 'Torn down',
};

/** One submission, from its first status to its last. */
export async function submission(state: SubmissionState): Promise<{ status: Status; reason: string }> {
  const inbox = new Inbox();

  // Temporal's Cancel reaches the loop through the inbox, so that it cannot cut a clean-up short.
  await CancellationScope.nonCancellable(async () => {
    while (isOpen(state.status)) {
      show(state);
      const quiet = state.status !== 'pending' && !inbox.hasMail && !inbox.repairWanted;
      if (quiet && workflowInfo().continueAsNewSuggested) await continueAsNew<typeof submission>(state);
      const move = await STEPS[state.status](state, inbox);
      if (move) await make(move, state, inbox);
    }
    show(state);
    while (inbox.requests.length > 0) await takeRequest(state, inbox);
  });

  if (state.status === 'cancelled' && inbox.cancellation) throw inbox.cancellation;
  if (state.status === 'failed') throw ApplicationFailure.nonRetryable(state.reason, 'SubmissionFailed');
  return { status: state.status, reason: state.reason };
}

function pending(state: SubmissionState, inbox: Inbox): Promise<Move | undefined> {
  const lease = (state.lease ??= newLease());
  return unlessInterrupted(state, inbox, async () => {
    const { ok, reason } = await runPipeline(state, lease).catch(verdictOf);
    if (ok) return { to: 'deployed', reason, actor: 'slipway' };
    return { to: isRedeploy(state) ? 'inactive' : 'failed', reason, actor: 'slipway', failed: true };
  });
}

async function deployed(state: SubmissionState, inbox: Inbox): Promise<Move | undefined> {
  await inbox.until(() => inbox.repairWanted);
  if (inbox.hasMail) return nextMove(state, inbox);

  return unlessInterrupted(state, inbox, async () => {
    const recent = state.deaths.filter((time) => Date.now() - time < DEATH_WINDOW_MINUTES * 60_000);
    const repaired = await labelled('Bring the engine back')
      .repair({ ...phaseOf(state), lease: state.lease ?? '', give_up: recent.length + 1 >= DEATH_LIMIT })
      .catch(verdictOf);
    inbox.repairWanted = false;
    if (!repaired.ok) return { to: 'inactive', reason: repaired.reason, actor: 'slipway', failed: true };
    state.deaths = repaired.died ? [...recent, Date.now()] : recent;
    return undefined;
  });
}

async function inactive(state: SubmissionState, inbox: Inbox): Promise<Move | undefined> {
  inbox.repairWanted = false;
  await inbox.until(() => false);
  return nextMove(state, inbox);
}

/** Runs `work`, but stops it, and waits until it has stopped, for the first request that applies. */
async function unlessInterrupted(
  state: SubmissionState,
  inbox: Inbox,
  work: () => Promise<Move | undefined>,
): Promise<Move | undefined> {
  const scope = new CancellationScope();
  let finished = false;
  const result = scope.run(work).finally(() => (finished = true));
  while (!finished) {
    await inbox.until(() => finished);
    const move = finished ? undefined : await nextMove(state, inbox);
    if (move) {
      scope.cancel();
      await result;
      return move;
    }
  }
  return result;
}

function nextMove(state: SubmissionState, inbox: Inbox): Promise<Move | undefined> {
  if (!inbox.cancellation) return takeRequest(state, inbox);
  return Promise.resolve({ to: 'cancelled', reason: 'Its workflow was cancelled in Temporal', actor: 'temporal' });
}

/** The move that the oldest request asks for. One that changes nothing is answered in the log. */
async function takeRequest(state: SubmissionState, inbox: Inbox): Promise<Move | undefined> {
  const request = inbox.requests.shift();
  if (!request) return undefined;
  const { signal, actor, reason, request_id } = request;
  const effect = effectOf(signal, { status: state.status, redeploying: isRedeploy(state) });
  if (effect.outcome === 'measure' || effect.outcome === 'stop_measuring') return undefined;
  if (effect.outcome === 'applied') {
    const why = `${SIGNAL_REASONS[signal]} by ${actor}${reason ? `: ${reason}` : ''}`;
    return { to: effect.to, reason: why, actor, request };
  }
  const answer = { submission_id: state.submission_id, key: newLease(), signal, actor, request_id, ...effect };
  await labelled(`Log a ${signal} that changes nothing`).answerSignal(answer);
  return undefined;
}

/** Cleans up first, so that a status is written only once it is true. */
async function make({ failed, request, ...move }: Move, state: SubmissionState, inbox: Inbox): Promise<void> {
  const { to } = move;
  if (to !== 'pending' && to !== 'deployed') {
    show(state, `Cleaning up, to become ${to}`);
    const stage_outcome = failed ? 'failed' : 'cancelled';
    await labelled(`Clean up, to become ${to}`).cleanUp({ ...phaseOf(state), to, stage_outcome });
  }
  const change = { ...phaseOf(state), ...move, request_id: request?.request_id };
  // After a reset, or a power cut that cost Temporal its last commits, the record is ahead. The run goes on from there.
  const { status, reason, phase, lease } = await labelled(`Record the status ${to}`).transition(change);
  if (request && status !== to) inbox.requests.unshift(request);
  Object.assign(state, { status, reason, phase, lease, deaths: [] });
  indexStatus(status);
}

function isRedeploy(state: SubmissionState): boolean {
  return state.phase > 0;
}
