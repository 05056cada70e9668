import { ScheduleAlreadyRunning, ScheduleNotFoundError } from '@temporalio/client';
import {
  ARENA_SCHEDULE,
  RECONCILER_RUN_SECONDS,
  RECONCILER_SCHEDULE,
  TASK_QUEUE,
} from '../../domain/support/temporal-names.js';
import type { Link, Workflows } from './link.js';

/** How soon a run that someone has ended is followed by the next, at the latest. */
const RECONCILER_INTERVAL_MS = 30_000;

/** The Schedules of the reconciler and of the arena's review. */
export class Schedules {
  constructor(private readonly link: Link) {}

  /** The next run waits behind the one under way, so there is no gap, and a run that someone ends is replaced. */
  async ensureReconciler(): Promise<void> {
    try {
      await this.link.bounded((client) =>
        client.schedule.create({
          scheduleId: RECONCILER_SCHEDULE,
          spec: { intervals: [{ every: RECONCILER_INTERVAL_MS }] },
          action: {
            type: 'startWorkflow',
            workflowType: 'reconciler' satisfies keyof Workflows,
            workflowId: 'reconciler',
            taskQueue: TASK_QUEUE,
            staticSummary: 'Compare the records with the world',
          },
          policies: { overlap: 'BUFFER_ONE', catchupWindow: RECONCILER_RUN_SECONDS * 1000 },
        }),
      );
    } catch (error) {
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
    }
    // Not `triggerImmediately`, whose run the schedule does not count, so that a second run would start beside it.
    await this.link.bounded((client) => client.schedule.getHandle(RECONCILER_SCHEDULE).trigger('BUFFER_ONE'));
  }

  async hasReconciler(): Promise<boolean> {
    try {
      await this.link.bounded((client) => client.schedule.getHandle(RECONCILER_SCHEDULE).describe());
      return true;
    } catch (error) {
      if (error instanceof ScheduleNotFoundError) return false;
      throw error;
    }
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
}
