import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { readHeartbeatDetails, type HeartbeatDetails } from './heartbeat-details.js';

const BEAT_MS = 200;
/** Each heartbeat is a write for Temporal, so a busy worker spaces them out, well within their timeout. */
const SPACING_MS = { forEachAttempt: 20, most: 3000 };
const MAX_TIMER_MS = 2 ** 31 - 1;
/** A timer this late means that the process was frozen or starved. */
const STALL_MS = 1500;

/** To read all of a model's weights, from a slow disk or bucket. */
export const READ_WEIGHTS_SECONDS = 12 * 3600;

/** An attempt has gone past its deadline with no sign of progress. */
export class Overdue extends Error {
  override readonly name = 'Overdue';
}

/**
 * One attempt at an activity. It heartbeats by itself until `end`, which only shows that the worker is alive. Whether
 * the work is alive is judged here: it is overdue after `deadlineSeconds` outside `sleep`, `within` and `allow`.
 */
export class Attempt {
  private static underWay = 0;

  private readonly context = Context.current();
  private readonly stop = new AbortController();
  /** Aborted when the attempt is cancelled or overdue. */
  readonly signal: AbortSignal = this.stop.signal;
  readonly runId = this.context.info.workflowExecution?.runId;
  readonly workflowId = this.context.info.workflowExecution?.workflowId ?? '';
  /** The same for each attempt at one call of the activity. */
  readonly callId = `${this.runId}:${this.context.info.activityId}`;
  readonly details: HeartbeatDetails = readHeartbeatDetails(
    this.context.info.heartbeatDetails as Record<string, unknown> | undefined,
  );
  private readonly timer = setInterval(() => this.watch(), BEAT_MS);
  private lastSent = Date.now();
  private lastBeat = Date.now();
  private stallCount = 0;
  private awakeMs = 0;
  /** These two are in `seconds()`: when a step last ended, and when each step under way should end. */
  private lastProgress = 0;
  private readonly steps = new Set<{ due: number }>();
  private onOverdue?: (error: Overdue) => void;

  constructor(private readonly deadlineSeconds: number) {
    Attempt.underWay++;
    // Temporal's client adds one for each long poll.
    setMaxListeners(0, this.signal);
    this.context.cancelled.catch((cancellation: unknown) => this.stop.abort(cancellation));
  }

  /** Fails with `Overdue` at the deadline, even if `work` ignores the signal. */
  run<Result>(work: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.onOverdue = reject;
      work().then(resolve, reject);
    });
  }

  /** For a step that may rightly take `seconds`. The deadline counts from then, or from the step's end. */
  async allow<Result>(seconds: number, work: Promise<Result>): Promise<Result> {
    const step = { due: this.seconds() + seconds };
    this.steps.add(step);
    try {
      return await work;
    } finally {
      this.steps.delete(step);
      this.lastProgress = this.seconds();
    }
  }

  /** How often the worker has stalled during this attempt. */
  stalls(): number {
    this.tick();
    return this.stallCount;
  }

  /** The attempt's age, less any time for which the worker was frozen or the machine slept. */
  seconds(): number {
    this.tick();
    return this.awakeMs / 1000;
  }

  sleep(milliseconds: number): Promise<void> {
    return this.allow(milliseconds / 1000, sleep(milliseconds, undefined, { signal: this.signal }));
  }

  /** Undefined if `call` takes longer than `seconds`. It is aborted then, or when the attempt is. */
  async within<Result>(seconds: number, call: (signal: AbortSignal) => Promise<Result>): Promise<Result | undefined> {
    this.signal.throwIfAborted();
    const limit = new AbortController();
    const abort = (): void => limit.abort();
    const timer = setTimeout(abort, Math.min(seconds * 1000, MAX_TIMER_MS));
    this.signal.addEventListener('abort', abort);
    try {
      return await this.allow(seconds, call(limit.signal));
    } catch (error) {
      if (limit.signal.aborted && !this.signal.aborted) return undefined;
      throw error;
    } finally {
      clearTimeout(timer);
      this.signal.removeEventListener('abort', abort);
    }
  }

  /** For work that has deadlines of its own, such as a conversion. It stops waiting once the attempt is cancelled. */
  waitFor<Result>(work: Promise<Result>): Promise<Result> {
    return this.allow(Infinity, Promise.race([work, this.context.cancelled]));
  }

  /** Sends the details to the next attempt. */
  beat(): void {
    this.tick();
    this.lastSent = this.lastBeat;
    this.context.heartbeat(this.details);
  }

  end(): void {
    clearInterval(this.timer);
    Attempt.underWay--;
  }

  private watch(): void {
    const due = Math.max(this.lastProgress, ...[...this.steps].map((step) => step.due));
    if (this.seconds() > due + this.deadlineSeconds) {
      const error = new Overdue(`${this.context.info.activityType} made no progress for ${this.deadlineSeconds} s`);
      this.onOverdue?.(error);
      this.stop.abort(error);
    }
    const spacing = Math.min(Attempt.underWay * SPACING_MS.forEachAttempt, SPACING_MS.most);
    if (this.lastBeat - this.lastSent >= spacing) this.beat();
  }

  private tick(): void {
    // The wall clock, because the monotonic one stands still while a laptop sleeps.
    const gap = Date.now() - this.lastBeat;
    this.lastBeat += gap;
    if (gap > STALL_MS) this.stallCount++;
    else this.awakeMs += Math.max(0, gap);
  }
}
