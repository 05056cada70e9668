import { z } from 'zod';

/**
 * Where a deployed model is that is not simply awake. One that is `falling` takes no new request, and finishes those
 * that it has. One that is `crowded_out` is asleep, and found no room when it was last asked to wake.
 */
export type SleepState = 'falling' | 'asleep' | 'crowded_out' | 'waking';

export interface Sleep {
  sleep: SleepState | null;
  sleep_reason: string | null;
  /** Null until it first falls asleep in this deployment. */
  sleep_changed_at: string | null;
}

export const sleepRecord = z.object({
  state: z.enum(['asleep', 'waking']),
  reason: z.string().describe('Why it went to sleep, or why it could not wake'),
  since: z.iso.datetime(),
});

export function sleepRecordOf({ sleep, sleep_reason, sleep_changed_at }: Sleep): z.output<typeof sleepRecord> | null {
  if (sleep === null || sleep === 'falling') return null;
  return { state: sleep === 'waking' ? sleep : 'asleep', reason: sleep_reason!, since: sleep_changed_at! };
}

/** A deployed model that has an engine. Times are epoch milliseconds. */
export interface Awake {
  id: string;
  phase: number;
  /** The users that keep it awake until somebody ends their use, in words. */
  keptBy: string[];
  /** The models that its measurements use. */
  measuredBy: string[];
  /** It is being measured or repaired. */
  isOccupied: boolean;
  /** Its room will soon be free. */
  isLeaving: boolean;
  /** When it was deployed, or last woke. */
  since: number;
  lastUsed: number | null;
}

export function idleSince({ since, lastUsed }: Awake): number {
  return Math.max(since, lastUsed ?? 0);
}

export function maySleepNow({ keptBy, isOccupied, isLeaving }: Awake): boolean {
  return keptBy.length === 0 && !isOccupied && !isLeaving;
}
