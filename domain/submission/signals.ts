// Runs inside workflows: a change here can alter what they schedule, and must still replay.
import type { ChildKind } from '../measurement/kinds.js';
import { isOpen, type Status } from './status.js';

export const STATUS_SIGNALS = ['cancel', 'deactivate', 'redeploy', 'teardown'] as const;
export type StatusSignal = (typeof STATUS_SIGNALS)[number];

export const SIGNALS = [...STATUS_SIGNALS, 'profile', 'score', 'evaluate', 'scale', 'sleep'] as const;
export const MAX_REPLICAS = 1000;
export type Signal = (typeof SIGNALS)[number];

/** Only `scale` needs a payload; this is what one may carry. */
export interface SignalPayload {
  actor?: string;
  reason?: string;
  /** Deactivate or tear down a model that is in use. */
  force?: boolean;
  /** With `force`: the only users that it overrides. One who came after it was asked for still holds. */
  force_past?: string[];
  /** From Slipway itself: the signal is dropped if the status has changed since, or Slipway is paused. */
  phase?: number;
  /** The phase in which a person asked for it. In any other it is dropped, and the log says so. */
  seen_phase?: number;
  /** For `redeploy`, from a rollback: the model is deployed at once, asleep, and is not checked again. */
  asleep?: boolean;
  /** For `scale`. */
  replicas?: number;
  /** Repeated in the event that answers the signal, so that the sender can wait for it. */
  request_id?: string;
}

export type SignalEffect =
  | { outcome: 'applied'; to: Status }
  | { outcome: 'measure'; kind: ChildKind }
  | { outcome: 'stop_measuring' }
  | { outcome: 'scale' }
  | { outcome: 'sleep' }
  /** What was asked for is already so. */
  | { outcome: 'unchanged'; message: string }
  | { outcome: 'dropped'; message: string };

export interface Situation {
  status: Status;
  /** Tells a second stay in `pending` from the first. */
  redeploying?: boolean;
  measuring?: boolean;
}

export function whyOvertaken(status: Status): string {
  const now = { failed: 'has failed', torndown: 'is now torn down' }[status as string] ?? `is now ${status}`;
  return `Nothing was done: its status has changed since this was asked, and it ${now}.`;
}

/** What `signal` does to a submission. */
export function effectOf(signal: Signal, { status, redeploying = false, measuring = false }: Situation): SignalEffect {
  const moveTo = (to: Status): SignalEffect => ({ outcome: 'applied', to });
  const unchanged = (why: string): SignalEffect => ({ outcome: 'unchanged', message: `Nothing to ${verb}: ${why}` });
  const dropped = (why: string): SignalEffect => ({ outcome: 'dropped', message: `Cannot ${verb}: ${why}` });
  const verb = signal === 'teardown' ? 'tear down' : signal;

  if (!isOpen(status)) {
    return signal === 'cancel' || signal === 'teardown'
      ? unchanged(`it is ${status} and holds nothing.`)
      : dropped(`it is ${status}, which is final. Resubmit it to make the next version.`);
  }
  switch (signal) {
    case 'teardown':
      return moveTo('torndown');
    case 'cancel':
      if (status === 'pending') return moveTo(redeploying ? 'inactive' : 'cancelled');
      if (measuring) return { outcome: 'stop_measuring' };
      return unchanged(`it is ${status}, with no stage under way. Tear it down to remove it.`);
    case 'deactivate':
      if (status === 'deployed') return moveTo('inactive');
      return status === 'inactive'
        ? unchanged('it is inactive.')
        : dropped('it is not deployed yet. Cancel it instead.');
    case 'redeploy':
      return status === 'inactive' ? moveTo('pending') : unchanged(`it is ${status}.`);
    case 'profile':
    case 'score':
    case 'evaluate':
    case 'scale':
    case 'sleep':
      if (status === 'inactive') return dropped('it is inactive. Redeploy it first.');
      if (status === 'pending') return dropped('it is not deployed yet.');
      if (signal === 'scale' || signal === 'sleep') return { outcome: signal };
      return {
        outcome: 'measure',
        kind: ({ profile: 'profile', score: 'safety', evaluate: 'evaluation' } as const)[signal],
      };
  }
}
