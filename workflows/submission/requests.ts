import type { SubmissionState } from '../../domain/submission/run.js';
import { effectOf, MAX_REPLICAS, whyOvertaken } from '../../domain/submission/signals.js';
import type { Status } from '../../domain/submission/status.js';
import type { SignalAnswer } from '../../activities/submission/status.js';
import { activities, uniqueId } from '../support/activities.js';
import { bugIn, verdictOf } from '../support/failures.js';
import type { Children } from './children.js';
import type { Inbox, Request } from './inbox.js';
import { phaseOf } from './pipeline.js';

/** All that one submission's workflow keeps. Only `state` outlives a continue-as-new. */
export interface Run {
  state: SubmissionState;
  inbox: Inbox;
  children: Children;
  /** A stage, a repair or a wake is under way beside the request that is being taken. */
  isWorking?: boolean;
  hasSlept?: boolean;
}

/** Where a status leads, and why. */
export interface Transition {
  to: Status;
  reason: string;
  actor: string;
  /** The signal that asked for it. */
  request?: Request;
  /** A verdict or fault ended the stage under way, and not a person. */
  failed?: boolean;
}

const PAST_TENSES: Partial<Record<Request['signal'], string>> = {
  cancel: 'Cancelled',
  deactivate: 'Deactivated',
  redeploy: 'Redeployed',
  teardown: 'Torn down',
};

export function nextTransition(run: Run): Promise<Transition | undefined> {
  if (!run.inbox.cancellation) return takeRequest(run);
  return Promise.resolve({ to: 'cancelled', reason: 'Its workflow was cancelled in Temporal', actor: 'temporal' });
}

/** The move that the oldest request asks for. One that changes no status is carried out here, and answered in the log. */
export async function takeRequest(run: Run): Promise<Transition | undefined> {
  const { state, inbox, children } = run;
  const request = inbox.requests.shift();
  if (!request) return undefined;
  const { signal, actor, reason, request_id, force, force_past } = request;
  const { submission_id, status } = state;
  const answer = async (said: Pick<SignalAnswer, 'outcome' | 'message'>): Promise<undefined> => {
    const line = { submission_id, key: uniqueId(), signal, actor, request_id, ...said };
    await activities(`Answer a ${signal} that changes no status`).answerSignal(line).catch(bugIn);
    return undefined;
  };

  const automatic = request.phase !== undefined;
  if (automatic && request.phase !== state.phase) return undefined;
  if ((request.seen_phase ?? state.phase) !== state.phase)
    return answer({ outcome: 'dropped', message: whyOvertaken(status) });
  const effect = effectOf(signal, { status, redeploying: isRedeploy(state), measuring: children.count > 0 });
  switch (effect.outcome) {
    case 'applied': {
      const takesItAway = signal === 'deactivate' || signal === 'teardown';
      const use = takesItAway && (!force || force_past) ? await markUnused(state, { automatic }) : { users: [] };
      if ('bug' in use) return answer({ outcome: 'dropped', message: use.bug });
      const users = use.users.filter((user) => !(force && force_past?.includes(user)));
      if (users.length > 0) {
        return answer({
          outcome: 'dropped',
          message: `It is in use by ${users.join(', ')}. End that first, or force it.`,
        });
      }
      return {
        to: signal === 'redeploy' && request.asleep ? 'deployed' : effect.to,
        reason: `${PAST_TENSES[signal]} by ${actor}${reason ? `: ${reason}` : ''}`,
        actor,
        request,
      };
    }
    case 'measure': {
      const measurement = { submission_id, kind: effect.kind, lease: uniqueId() };
      const asked = { ...phaseOf(state), ...measurement, actor, request_id };
      const began = await activities(`Answer a ${signal}`).measureAgain(asked).catch(bugIn);
      if (typeof began === 'object') return answer({ outcome: 'dropped', message: began.bug });
      if (began) await children.start(measurement);
      return undefined;
    }
    case 'scale': {
      const { replicas } = request;
      if (replicas === undefined) {
        return answer({ outcome: 'dropped', message: `Cannot scale: give the replicas, from 1 to ${MAX_REPLICAS}.` });
      }
      const asked = { ...phaseOf(state), lease: state.lease ?? '', key: uniqueId(), replicas, actor, request_id };
      const fault = await activities(`Scale to ${replicas}`)
        .scale(asked)
        .then(() => undefined, verdictOf);
      return fault && answer({ outcome: 'dropped', message: `Scaling did not finish, so ask again: ${fault.reason}` });
    }
    case 'sleep': {
      if (run.isWorking)
        return automatic ? undefined : answer({ outcome: 'dropped', message: 'Cannot sleep: its engine is starting.' });
      const asked = {
        ...phaseOf(state),
        lease: state.lease ?? '',
        key: uniqueId(),
        actor,
        reason,
        request_id,
        automatic,
      };
      const { asleep } = await activities('Put it to sleep').fallAsleep(asked).catch(staysAwake);
      if (asleep) state.lease = uniqueId();
      run.hasSlept ||= asleep;
      return undefined;
    }
    case 'stop_measuring': {
      await children.stop();
      const leaves = state.retirement !== undefined && state.retirement.due <= Date.now();
      const next = leaves ? 'It will now be deactivated.' : 'It stays deployed.';
      return answer({ outcome: 'applied', message: `Stopped measuring it, as ${actor} asked. ${next}` });
    }
    default:
      return answer(effect);
  }
}

/** It fails only if the record has moved on, which a resync then finds. */
function staysAwake(error: unknown): { asleep: boolean } {
  return { asleep: verdictOf(error).ok };
}

export function markUnused(
  state: SubmissionState,
  how: { automatic: boolean; idle?: number },
): Promise<{ users: string[]; seconds_left: number } | { bug: string }> {
  return activities('Make sure that it is not in use')
    .markUnused({ ...phaseOf(state), ...how })
    .catch(bugIn);
}

export function isRedeploy(state: SubmissionState): boolean {
  return state.phase > 0;
}
