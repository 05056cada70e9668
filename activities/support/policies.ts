import type { FaultPolicy } from './faults.js';
import { warning } from './log-lines.js';

/** Seconds without progress after which an attempt counts as hung. Waiting in a queue, or polling a job, is progress. */
export const DEADLINES = {
  /** It only reads and writes the records. */
  records: 120,
  /** It also calls a runtime, a store, Temporal or a webhook's receiver. */
  services: 600,
  /** It also starts an engine or a job, which may have to be installed first. */
  engines: 1800,
};

/** Waits out an outage for `outage_timeout`, and says so in the submission's log under `source`. */
export function stage(source: string, deadline: number): FaultPolicy<{ submission_id: string }> {
  return {
    deadline,
    report: ({ records }, at, { key, message }) =>
      records.events.append(at.submission_id, [warning(source, key, message)]),
  };
}

/** Waits out any outage. */
export const retryForever = { retrySeconds: (): number => Infinity };

/** For clean-up, for what would take a deployed model down if it failed, and for the queue that all share. */
export const neverFail = { ...retryForever, retriesBugs: true };

export const noRetry = { retrySeconds: (): number => 0 };
