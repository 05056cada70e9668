import type { Reading, Usage } from '../../adapters/records/usage/usage.js';
import {
  addEnding,
  emptyTally,
  TALLY_COUNTS,
  type Ending,
  type StepTally,
  type StoredRollout,
} from '../../domain/rollout/stored.js';
import { dayOf, USAGE_COUNTS, type UsageCounts, type UsageKey } from '../../domain/usage/api.js';

/** The requests of one rollout that began between two writes. */
interface Cohort {
  tallies: Map<string, StepTally>;
  inFlight: number;
  isClosed: boolean;
}

const WRITE_MS = 500;

/** Counts in memory, and adds that to the records twice a second. No request waits for it. */
export class Meter {
  /** Hears of each request that is counted. */
  onUsage: ((key: UsageKey, counts: UsageCounts) => void) | undefined;
  private usage = new Map<string, Reading['usage'][number]>();
  private used = new Map<string, number>();
  private readonly cohorts = new Map<string, Cohort[]>();
  /** What is being written, or could not be. */
  private unwritten: Reading | undefined;
  private writing: Promise<void> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;

  /** `busy` gives the models that have a request in flight. */
  constructor(
    private readonly records: Usage,
    private readonly busy: () => string[],
  ) {}

  count(key: UsageKey, counts: UsageCounts): void {
    const day = dayOf(Date.now());
    const name = [day, key.key_id, key.alias, key.submission_id].join();
    const known = this.usage.get(name);
    if (known) for (const count of USAGE_COUNTS) known[count] += counts[count];
    else this.usage.set(name, { day, ...key, ...counts });
    this.onUsage?.(key, counts);
    this.schedule();
  }

  noteUse(id: string): void {
    this.used.set(id, Date.now());
    this.schedule();
  }

  /**
   * Call what it returns when the request has ended. A request is written only with all that began before it, or a
   * candidate that hangs on some requests would pass on the others.
   */
  begin({ rollout_id, step }: StoredRollout, submission_id: string, user_group: number): (ending: Ending) => void {
    const cohorts = this.cohorts.get(rollout_id) ?? [];
    this.cohorts.set(rollout_id, cohorts);
    if (cohorts.at(-1)?.isClosed !== false) cohorts.push({ tallies: new Map(), inFlight: 0, isClosed: false });
    const cohort = cohorts.at(-1)!;
    const name = [rollout_id, step, submission_id, user_group].join();
    const tally = cohort.tallies.get(name) ?? { rollout_id, step, submission_id, user_group, ...emptyTally() };
    cohort.tallies.set(name, tally);
    cohort.inFlight++;
    this.schedule();
    return (ending) => {
      cohort.inFlight--;
      addEnding(tally, ending);
      this.schedule();
    };
  }

  /** What cannot be written now is kept for the next time. */
  write(): Promise<void> {
    return (this.writing = this.writing.then(async () => {
      try {
        if (this.unwritten) await this.records.add(this.unwritten);
        this.unwritten = this.take();
        if (Object.values(this.unwritten).some(({ length }) => length > 0)) await this.records.add(this.unwritten);
        this.unwritten = undefined;
      } catch {
        this.schedule();
      }
    }));
  }

  private take(): Reading {
    for (const id of this.busy()) this.noteUse(id);
    const tallies = new Map<string, StepTally>();
    for (const [rollout_id, cohorts] of this.cohorts) {
      cohorts.at(-1)!.isClosed = true;
      while (cohorts[0]?.inFlight === 0) {
        for (const [name, tally] of cohorts.shift()!.tallies) {
          for (const count of TALLY_COUNTS) tally[count] += tallies.get(name)?.[count] ?? 0;
          tallies.set(name, tally);
        }
      }
      if (cohorts.length === 0) this.cohorts.delete(rollout_id);
    }
    const usage = [...this.usage.values()];
    const used = [...this.used].map(([id, time]): [string, string] => [id, new Date(time).toISOString()]);
    this.usage = new Map();
    this.used = new Map();
    return { usage, used, tallies: [...tallies.values()] };
  }

  private schedule(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.write().catch(() => undefined);
    }, WRITE_MS).unref();
  }
}
