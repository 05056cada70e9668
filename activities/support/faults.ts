import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import { log } from '../../adapters/log.js';
import { StalePhase } from '../../adapters/records/stale.js';
import { Revoked } from '../../adapters/runtime/runtime.js';
import type { Verdict } from '../../domain/submission/run.js';
import { messageOf, Outage, Refusal, rootMessageOf } from '../../domain/support/errors.js';
import { BUG } from '../../domain/support/temporal-names.js';
import { within } from '../../domain/support/time-limit.js';
import { Attempt, Overdue } from './attempt.js';
import type { Services } from './services.js';

type Work<Input, Result> = (services: Services, input: Input, attempt: Attempt) => Promise<Result>;

export interface FaultPolicy<Input> {
  /** Seconds for which an attempt may show no progress. Then it is given up, which is a fault like any other. */
  deadline: number;
  /** Seconds of faults after which the activity gives up, given the operator's `outage_timeout`. By default, that. */
  retrySeconds?: (outageTimeout: number) => number;
  /** A programming error is retried too, until a mended worker comes. For work that must not be left undone. */
  retriesBugs?: boolean;
  /** Tells users that the work is waiting, and for what. */
  report?: (services: Services, input: Input, warning: { key: string; message: string }) => Promise<void>;
}

const MAX_BACKOFF_SECONDS = 30;
const REPORT_TIMEOUT_MS = 30_000;

/** Makes `work` an activity that heartbeats and has a deadline, and whose faults Temporal retries with backoff. */
export function activity<Input, Result>(
  work: Work<Input, Result>,
  policy: FaultPolicy<Input>,
): (services: Services, input: Input) => Promise<Result> {
  return async (services, input) => {
    const { cancellationSignal, info } = Context.current();
    const attempt = new Attempt(policy.deadline);
    try {
      return await attempt.run(() => work(services, input, attempt));
    } catch (error) {
      // Whatever an abort has turned into, Temporal must see a cancellation.
      if (cancellationSignal.aborted) throw cancellationOf(cancellationSignal);
      if (error instanceof StalePhase || error instanceof Revoked) {
        throw ApplicationFailure.nonRetryable(error.message, error.name);
      }
      if (isBug(error)) {
        log.error({ err: error }, `A programming error in ${info.activityType}`);
        if (!policy.retriesBugs) throw bugFailure(error, info.activityType);
      }
      const { failure, warning } = retryOrGiveUp(error, attempt, policy, services.settings.outage_timeout);
      const key = `fault:${attempt.callId}:${info.attempt}`;
      // The database may be the very thing that is down, or that hangs.
      if (warning && policy.report) {
        await within(REPORT_TIMEOUT_MS, policy.report(services, input, { key, message: warning })).catch(
          () => undefined,
        );
      }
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

/** `fetch` reports a network's failure as a TypeError with a cause, and V8 a want of memory as a RangeError. */
function isBug(error: unknown): error is Error {
  if (error instanceof RangeError) return !/alloc/i.test(error.message);
  return error instanceof ReferenceError || (error instanceof TypeError && error.cause === undefined);
}

function bugFailure(error: Error, activityType: string): ApplicationFailure {
  const message = `Slipway has a bug in ${activityType} (${String(error)}). Please report it, with the worker's log.`;
  return Object.assign(ApplicationFailure.nonRetryable(message, BUG), { stack: error.stack });
}

function retryOrGiveUp(
  error: unknown,
  attempt: Attempt,
  policy: Omit<FaultPolicy<never>, 'report'>,
  outageTimeout: number,
): { failure: Error; warning?: string } {
  const { details } = attempt;
  const retrySeconds = policy.retrySeconds?.(outageTimeout) ?? outageTimeout;
  const outage = error instanceof Outage ? error : undefined;
  const said = new Set([messageOf(error), ...(outage ? [] : [rootMessageOf(error)])]);
  const cause = [...said].join(': ').replace(/\.$/, '');
  if (details.fault_seconds >= retrySeconds) {
    const message = `${cause}. Gave up after ${details.faults + 1} tries in ${retrySeconds} s (outage_timeout).`;
    return { failure: ApplicationFailure.nonRetryable(message, 'GaveUp') };
  }

  const backoff = Math.min(2 ** details.faults, MAX_BACKOFF_SECONDS);
  const delay = Math.min(Math.max(backoff, outage?.retryAfterSeconds ?? 0), retrySeconds - details.fault_seconds);
  // A long attempt spent most of its time working, not failing, unless it hung.
  const lost = error instanceof Overdue ? policy.deadline : Math.min(attempt.seconds(), MAX_BACKOFF_SECONDS);
  details.fault_seconds += delay + lost;
  details.faults++;
  const nextRetryDelay = Math.ceil(delay * 1000);
  const failure = ApplicationFailure.create({ message: cause, type: outage ? 'Outage' : 'Fault', nextRetryDelay });
  if (!outage && error instanceof Error) failure.stack = error.stack;
  return { failure, warning: `${cause}. Trying again in ${Math.ceil(delay)} s.` };
}
