import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { ActivityNotFoundError } from '@temporalio/client';
import type { Rig } from '../rig.js';
import type { Attempt, Run } from './run.js';

type Message =
  | { moment: 'start'; activities: string[] }
  | { moment: 'before' | 'after' | 'failed'; attempt: Attempt; result?: unknown };

const HANG_MS = 120_000;
const HOOK = new URL('worker-hook.js', import.meta.url).href;
/** The runs that Temporal's Schedules start. They stand still, so that no reconciler hides a leak. */
const SCHEDULED = /^(reconciler|arena|follow-\w+)-\d{4}-/;
/** A real run of these takes minutes to reach its end. A follow's makes one look. */
const SHORTENED: Record<string, number> = { reconcile: 0.3, lookForCheckpoints: 0 };
/** They only wait for other activities. */
const WAITERS = ['convert', 'grantClaims', 'compareModels', 'holdStep'];

/**
 * Stops a real worker's activities at the points that the runs ask for, and kills it with SIGKILL once nothing else
 * moves. So one death serves every run, and cuts short no request to an engine, which would rightly be sent again.
 */
export class CrashPoints {
  /** All that the worker has registered. */
  activities: string[] = [];
  /** What activities have thrown, but for cancellations. */
  readonly faults: string[] = [];

  private readonly runs = new Set<Run>();
  private readonly live = new Map<string, Attempt & { state: 'working' | 'held' | 'doomed' }>();
  private readonly workflows = new Set<string>();
  private lastHeard = 0;
  private readonly server = createServer((request, response) => {
    json(request).then(
      (message) => response.end(JSON.stringify(this.answer(message as Message))),
      () => response.destroy(),
    );
  });

  constructor(private readonly rig: Rig) {}

  /** Restarts the worker with the hook. */
  async open() {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.server.keepAliveTimeout = 0;
    const CRASH_POINTS_URL = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    Object.assign(this.rig.env, { CRASH_POINTS_URL, NODE_OPTIONS: `--import=${HOOK}` });
    await this.rig.restart('worker');
  }

  close() {
    this.server.close().closeAllConnections();
  }

  async following<Result>(run: Run, work: () => Promise<Result>) {
    this.runs.add(run);
    return work().finally(() => this.runs.delete(run));
  }

  /** Kills and replaces the worker as often as it takes for `work` to end. */
  async killingUntil(work: Promise<unknown>) {
    let ended = false;
    const end = () => (ended = true);
    work.then(end, end);
    while (!ended) {
      const { lastHeard } = this;
      await sleep(100);
      if (performance.now() - this.lastHeard > HANG_MS) throw new Error(this.describeHang());
      if (![...this.live.values()].some(({ state }) => state === 'doomed')) continue;
      if (!(await this.allWait()) || !(await this.workflowsWait()) || lastHeard !== this.lastHeard) continue;
      // Frozen, it cannot begin anything between the last look and its death.
      process.kill(this.rig.pidOf('worker'), 'SIGSTOP');
      if (await this.allWait()) await this.replaceWorker();
      else process.kill(this.rig.pidOf('worker'), 'SIGCONT');
    }
    await work;
  }

  private describeHang() {
    const attempts = [...this.live.values()].map(
      ({ workflowId, activity, state }) => `${workflowId} ${activity}: ${state}`,
    );
    const runs = [...this.runs].map(({ name }) => name).join(', ');
    return [`No activity begins or ends, and these runs wait: ${runs}`, ...attempts, ...this.faults].join('\n');
  }

  private answer(message: Message): { wait?: boolean; input?: unknown } {
    this.lastHeard = performance.now();
    if (message.moment === 'start') {
      this.activities = message.activities;
      return {};
    }
    const { moment, attempt, result } = message;
    this.live.delete(attempt.key);
    if (moment === 'failed') {
      if (!/^CancelledFailure/.test(String(result))) this.faults.push(`${attempt.activity}: ${String(result)}`);
      return {};
    }
    if (SCHEDULED.test(attempt.workflowId)) return { wait: true };

    this.workflows.add(attempt.workflowId);
    const run = [...this.runs].find((each) => each.owns(attempt));
    const fate = run?.fateOf(attempt, moment, result);
    if (fate ?? moment === 'before') this.live.set(attempt.key, { ...attempt, state: fate ?? 'working' });
    const seconds = SHORTENED[attempt.activity];
    const input = seconds === undefined ? run?.tamper?.(attempt) : { ...attempt.input, seconds };
    return { wait: fate !== undefined, input };
  }

  private async allWait() {
    const claims = await this.rig.records.claims.all();
    const attempts = [...this.live.values()];
    const isGranting = attempts.some(({ activity, state }) => activity === 'grantClaims' && state === 'working');
    const queued = claims.filter(({ granted_at, place }) => granted_at === null && (place !== null || !isGranting));
    return attempts.every(
      ({ state, activity, workflowId }) =>
        state !== 'working' ||
        WAITERS.includes(activity) ||
        queued.some(({ holder }) => holder === workflowId) ||
        (activity === 'fightBattles' && claims.some(({ processor }) => processor === 'alone')),
    );
  }

  /** Only saves time: what Temporal has yet to hand over may be about to reach a crash point too. */
  private async workflowsWait() {
    for (const id of this.workflows) {
      const { status, runId, raw } = await this.rig.temporal.workflow.getHandle(id).describe();
      for (const { workflowId } of raw.pendingChildren ?? []) this.workflows.add(workflowId!);
      if (status.name !== 'RUNNING') this.workflows.delete(id);
      else if (raw.pendingWorkflowTask) return false;
      else if (raw.pendingActivities?.some(({ activityId }) => !this.live.has(`${runId}:${activityId}`))) return false;
    }
    return true;
  }

  private async replaceWorker() {
    await this.rig.stop('worker', 'SIGKILL');
    const lost = [...this.live.values()];
    this.live.clear();
    for (const attempt of lost) for (const run of this.runs) if (attempt.state === 'doomed') run.died(attempt);

    // Temporal would find both out by its timeouts, in ten seconds. crash.test.ts leaves that to it.
    const { activity, workflowService } = this.rig.temporal;
    const unlessGone = (error: unknown) => {
      if (!(error instanceof ActivityNotFoundError)) throw error;
    };
    await Promise.all([
      ...lost.map(({ token }) => activity.fail(Buffer.from(token, 'base64'), new Error('Lost')).catch(unlessGone)),
      ...[...this.workflows].map((workflowId) =>
        workflowService.resetStickyTaskQueue({ namespace: 'default', execution: { workflowId } }),
      ),
      this.rig.start('worker'),
    ]);
  }
}
