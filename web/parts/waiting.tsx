import type { JSX } from 'preact';
import type { Action } from '../action.js';
import { api } from '../api.js';
import { useLive } from '../live.js';

const STATUS_MS = 3000;

/** Every wait says what it is for, and can be ended. */
export function Waiting({
  action,
  children = 'Waiting for the answer…',
  stop = 'Stop waiting',
}: {
  action: Pick<Action, 'isBusy' | 'stop'>;
  children?: string;
  stop?: string;
}): JSX.Element | null {
  if (!action.isBusy) return null;
  return (
    <div class="actions">
      <span class="muted" role="status">
        {children}
      </span>
      <button type="button" onClick={action.stop}>
        {stop}
      </button>
    </div>
  );
}

/** Shows only while nothing can move on. */
export function NoWorker(): JSX.Element | null {
  const temporal = useLive(null, () => api.serviceStatus(), { everyMs: STATUS_MS }).data?.temporal;
  if (!temporal || temporal.workers) return null;
  return (
    <p class="notice" role="status">
      {temporal.reachable ? 'No worker is answering' : 'Temporal is not answering'}, so checks, runs and signals wait.{' '}
      <code>slipway doctor</code> says more.
    </p>
  );
}
