import { isOpen, type Status } from './status.js';

export const SIGNALS = ['cancel', 'deactivate', 'redeploy', 'teardown'] as const;
export type Signal = (typeof SIGNALS)[number];

/** A signal needs no payload; this is what one may carry. */
export interface SignalPayload {
  actor?: string;
  reason?: string;
  /** Repeated in the event that answers the signal, so that the sender can wait for it. */
  request_id?: string;
}

export type SignalEffect =
  | { outcome: 'applied'; to: Status }
  /** What was asked for is already so. */
  | { outcome: 'unchanged'; message: string }
  | { outcome: 'dropped'; message: string };

/** What `signal` does to a submission. `redeploying` tells a second stay in `pending` from the first. */
export function effectOf(signal: Signal, status: Status, redeploying: boolean): SignalEffect {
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
      return unchanged(`it is ${status}, with no stage under way. Tear it down to remove it.`);
    case 'deactivate':
      if (status === 'deployed') return moveTo('inactive');
      return status === 'inactive'
        ? unchanged('it is inactive.')
        : dropped('it is not deployed yet. Cancel it instead.');
    case 'redeploy':
      return status === 'inactive' ? moveTo('pending') : unchanged(`it is ${status}.`);
  }
}
