import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import { StalePhase } from '../../adapters/records/stale.js';
import { Revoked } from '../../adapters/runtime/runtime.js';
import { messageOf, Outage, Refusal, rootMessageOf } from '../../domain/support/errors.js';
import type { Verdict } from '../../domain/submission/run.js';
import { Attempt } from './attempt.js';
import type { Services } from './services.js';

export type Work<Input, Result> = (services: Services, input: Input, attempt: Attempt) => Promise<Result>;

export interface FaultPolicy<Input> {
  /** Seconds of faults after which the activity gives up. Infinity for a duty, such as clean-up. */
  retrySeconds: number;
  /** Tells users that the work is waiting, and for what. */
  report?: (services: Services, input: Input, warning: { key: string; message: string }) => Promise<void>;
}

const MAX_BACKOFF_SECONDS = 30;

/** Makes `work` an activity that heartbeats, and whose faults Temporal retries with backoff. */
export function activity<Input, Result>(
  services: Services,
  work: Work<Input, Result>,
  policy: FaultPolicy<Input>,
): (input: Input) => Promise<Result> {
  return async (input) => {
    const attempt = new Attempt();
    try {
      return await work(services, input, attempt);
    } catch (error) {
      // Whatever an abort has turned into, Temporal must see a cancellation.
      if (attempt.signal.aborted) throw cancellationOf(attempt.signal);
      if (error instanceof StalePhase || error instanceof Revoked) {
        throw ApplicationFailure.nonRetryable(error.message, error.name);
      }
      const { failure, warning } = retryOrGiveUp(error, attempt, policy.retrySeconds);
      const key = `fault:${attempt.callId}:${Context.current().info.attempt}`;
      // The database may be the very thing that is down.
      if (warning) await policy.report?.(services, input, { key, message: warning }).catch(() => undefined);
      throw failure;
    } finally {
      if (attempt.details.faults > 0 || attempt.signal.aborted) attempt.beat();
      attempt.end();
    }
  };
}

/** For a stage: bad input becomes its verdict, so that it is never retried. */
export function withVerdict<Input, Result extends object>(work: Work<Input, Result>): Work<Input, Verdict<Result>> {
  return async (services, input, attempt) => {
    try {
      return { ok: true, ...(await work(services, input, attempt)) };
    } catch (error) {
      if (error instanceof Refusal) return { ok: false, reason: error.message };
      throw error;
    }
  };
}

function cancellationOf(signal: AbortSignal): CancelledFailure {
  return signal.reason instanceof CancelledFailure ? signal.reason : new CancelledFailure('CANCELLED');
}

function retryOrGiveUp(error: unknown, attempt: Attempt, retrySeconds: number): { failure: Error; warning?: string } {
  const { details } = attempt;
  const outage = error instanceof Outage ? error : undefined;
  const said = new Set([messageOf(error), ...(outage ? [] : [rootMessageOf(error)])]);
  const cause = [...said].join(': ').replace(/\.$/, '');
  if (details.fault_seconds >= retrySeconds) {
    const message = `${cause}. Gave up after ${details.faults + 1} tries in ${retrySeconds} s (outage_timeout).`;
    return { failure: ApplicationFailure.nonRetryable(message, 'GaveUp') };
  }

  const backoff = Math.min(2 ** details.faults, MAX_BACKOFF_SECONDS);
  const delay = Math.min(Math.max(backoff, outage?.retryAfterSeconds ?? 0), retrySeconds - details.fault_seconds);
  // A long attempt spent most of its time working, not failing.
  details.fault_seconds += delay + Math.min(attempt.seconds(), MAX_BACKOFF_SECONDS);
  details.faults++;
  const nextRetryDelay = Math.ceil(delay * 1000);
  const failure = ApplicationFailure.create({ message: cause, type: outage ? 'Outage' : 'Fault', nextRetryDelay });
  if (!outage && error instanceof Error) failure.stack = error.stack;
  return { failure, warning: `${cause}. Trying again in ${Math.ceil(delay)} s.` };
}
