import { z } from 'zod';

const heartbeatDetails = z.object({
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
export type HeartbeatDetails = z.output<typeof heartbeatDetails>;

/** From the last heartbeat of the attempt before, if there was one. 0.1.0 stored two fields under other names. */
export function readHeartbeatDetails(stored: Record<string, unknown> | undefined): HeartbeatDetails {
  const migrated = { last_handled_exit: stored?.buried, crash_log: stored?.last_words, ...stored };
  return heartbeatDetails.safeParse(migrated).data ?? heartbeatDetails.parse({});
}
