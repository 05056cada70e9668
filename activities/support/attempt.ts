import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { z } from 'zod';

const details = z.object({
  /** Faults since the work last moved forward, and the seconds that they have cost. */
  faults: z.number().default(0),
  fault_seconds: z.number().default(0),
  /** Seconds spent waiting for a service to become ready. */
  waited_seconds: z.number().default(0),
  /** Seconds for which a measurement has stood still because someone was chatting. */
  gave_way_seconds: z.number().default(0),
  /** The workload's last incarnation whose end has been dealt with, and how those ended. */
  last_handled_exit: z.string().default(''),
  crashes: z.number().default(0),
  kills: z.number().default(0),
  /** Times that a repair has failed, and waited to try again. */
  retries: z.number().default(0),
  /** The end of the longest log that a crash has left. */
  crash_log: z.object({ log_length: z.number(), text: z.string() }).default({ log_length: -1, text: '' }),
  /** Measurements that the engine stopped under. */
  voids: z.number().default(0),
  /** The furthest that a job has got. */
  progress: z.number().default(0),
});

/**
 * What an activity has used of its allowances. It passes to the next attempt in heartbeats, and counts only time in
 * which a worker was at work. A killed worker loses its last second, so nothing that must be exact belongs here.
 */
export type HeartbeatDetails = z.output<typeof details>;

const BEAT_MS = 200;
/** Each heartbeat is a write for Temporal, so a busy worker spaces them out, well within their timeout. */
const SPACING_MS = { forEachAttempt: 20, most: 3000 };
const MAX_TIMER_MS = 2 ** 31 - 1;
/** A timer this late means that the process was frozen or starved. */
const STALL_MS = 1500;

/** One attempt at an activity. It heartbeats by itself until `end`. */
export class Attempt {
  private static underWay = 0;

  private readonly context = Context.current();
  readonly signal: AbortSignal = this.context.cancellationSignal;
  readonly runId = this.context.info.workflowExecution?.runId;
  readonly workflowId = this.context.info.workflowExecution?.workflowId ?? '';
  /** The same for each attempt at one call of the activity. */
  readonly callId = `${this.runId}:${this.context.info.activityId}`;
  readonly details: HeartbeatDetails = details.catch(() => details.parse({})).parse(this.context.info.heartbeatDetails);
  private readonly timer = setInterval(() => this.beatIfDue(), BEAT_MS);
  private lastSent = Date.now();
  private lastBeat = Date.now();
  private stallCount = 0;
  private awakeMs = 0;

  constructor() {
    Attempt.underWay++;
    // Temporal's client adds one for each long poll.
    setMaxListeners(0, this.signal);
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
    return sleep(milliseconds, undefined, { signal: this.signal });
  }

  /** Undefined if `call` takes longer than `seconds`. It is aborted then, or when the attempt is. */
  async within<Result>(seconds: number, call: (signal: AbortSignal) => Promise<Result>): Promise<Result | undefined> {
    this.signal.throwIfAborted();
    const limit = new AbortController();
    const abort = (): void => limit.abort();
    const timer = setTimeout(abort, Math.min(seconds * 1000, MAX_TIMER_MS));
    this.signal.addEventListener('abort', abort);
    try {
      return await call(limit.signal);
    } catch (error) {
      if (limit.signal.aborted && !this.signal.aborted) return undefined;
      throw error;
    } finally {
      clearTimeout(timer);
      this.signal.removeEventListener('abort', abort);
    }
  }

  /** Stops waiting for `work` once the attempt is cancelled. */
  unlessCancelled<Result>(work: Promise<Result>): Promise<Result> {
    return Promise.race([work, this.context.cancelled]);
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

  private beatIfDue(): void {
    this.tick();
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
