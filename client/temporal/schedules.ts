import { ScheduleAlreadyRunning, ScheduleNotFoundError, type ScheduleHandle } from '@temporalio/client';
import {
  ARENA_SCHEDULE,
  RECONCILER_RUN_SECONDS,
  RECONCILER_SCHEDULE,
  TASK_QUEUE,
} from '../../domain/support/temporal-names.js';
import type { Link, Workflows } from './link.js';

/** How soon a run that someone has ended is followed by the next, at the latest. */
const RESTART_MS = 30_000;
/** Comes before a follow's id, which is `follow-` and some digits. */
const FOLLOW_PREFIX = 'slipway-';

/** The Schedules of the reconciler, of the arena's review and of each follow. */
export class Schedules {
  constructor(private readonly link: Link) {}

  ensureReconciler(): Promise<void> {
    return this.keepRunning(RECONCILER_SCHEDULE, 'reconciler', [], 'reconciler', 'Compare the records with the world');
  }

  hasReconciler(): Promise<boolean> {
    return this.ifThere(RECONCILER_SCHEDULE, (schedule) => schedule.describe());
  }

  /** Lifts a pause, which would otherwise stop the follow again when the run that this starts has ended. */
  async ensureFollow(follow_id: string): Promise<void> {
    const summary = 'Submit each new checkpoint of a source';
    await this.keepRunning(FOLLOW_PREFIX + follow_id, 'follow', [{ follow_id }], follow_id, summary);
    await this.ifThere(FOLLOW_PREFIX + follow_id, (schedule) => schedule.unpause());
  }

  hasFollow(id: string): Promise<boolean> {
    return this.ifThere(FOLLOW_PREFIX + id, (schedule) => schedule.describe());
  }

  /** The run under way ends by itself, when it finds that the follow is not on record. */
  async removeFollow(id: string): Promise<void> {
    await this.ifThere(FOLLOW_PREFIX + id, (schedule) => schedule.delete());
  }

  /** The ids of the follows that have a Schedule, from an index that lags. */
  follows(): Promise<string[]> {
    return this.link.bounded(async (client) => {
      const ids: string[] = [];
      for await (const { scheduleId } of client.schedule.list()) {
        if (scheduleId.startsWith(`${FOLLOW_PREFIX}follow-`)) ids.push(scheduleId.slice(FOLLOW_PREFIX.length));
      }
      return ids;
    });
  }

  async ensureArena(everySeconds: number): Promise<void> {
    const spec = { intervals: [{ every: Math.round(everySeconds) * 1000 }] };
    const action = {
      type: 'startWorkflow' as const,
      workflowType: 'arenaReview' satisfies keyof Workflows,
      workflowId: 'arena',
      taskQueue: TASK_QUEUE,
      staticSummary: 'Retire and promote on the evidence',
    };
    try {
      await this.link.bounded((client) => client.schedule.create({ scheduleId: ARENA_SCHEDULE, spec, action }));
    } catch (error) {
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
      const schedule = this.link.client.schedule.getHandle(ARENA_SCHEDULE);
      // Describing a schedule takes a worker of Temporal's own, which may be slow to start.
      await this.link.bounded(
        () => schedule.update(({ state, policies }) => ({ spec, action, state, policies })),
        30_000,
      );
    }
  }

  /** The next run waits behind the one under way, so there is no gap, and a run that someone ends is replaced. */
  private async keepRunning<Name extends keyof Workflows>(
    scheduleId: string,
    workflowType: Name,
    args: Parameters<Workflows[Name]>,
    workflowId: string,
    staticSummary: string,
  ): Promise<void> {
    try {
      await this.link.bounded((client) =>
        client.schedule.create({
          scheduleId,
          spec: { intervals: [{ every: RESTART_MS }] },
          action: { type: 'startWorkflow', workflowType, args, workflowId, taskQueue: TASK_QUEUE, staticSummary },
          policies: { overlap: 'BUFFER_ONE', catchupWindow: RECONCILER_RUN_SECONDS * 1000 },
        }),
      );
    } catch (error) {
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
    }
    // Not `triggerImmediately`, whose run the schedule does not count, so that a second run would start beside it.
    await this.link.bounded((client) => client.schedule.getHandle(scheduleId).trigger('BUFFER_ONE'));
  }

  /** Returns false if there is no such Schedule. */
  private async ifThere(id: string, call: (schedule: ScheduleHandle) => Promise<unknown>): Promise<boolean> {
    try {
      await this.link.bounded((client) => call(client.schedule.getHandle(id)));
      return true;
    } catch (error) {
      if (error instanceof ScheduleNotFoundError) return false;
      throw error;
    }
  }
}
