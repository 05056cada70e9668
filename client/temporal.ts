import { randomUUID } from 'node:crypto';
import {
  Client,
  Connection,
  isGrpcServiceError,
  ScheduleAlreadyRunning,
  ScheduleNotFoundError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  WorkflowNotFoundError,
  type ConnectionOptions,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import { defaultPayloadConverter, defineSearchAttributeKey } from '@temporalio/common';
import { msToTs } from '@temporalio/common/lib/time';
import type { DryRun } from '../domain/submission/dry-run.js';
import { describeRule } from '../domain/latency/rules.js';
import type { ReconcilerPlan } from '../domain/reconciler/plan.js';
import type {
  ConversionInput,
  ConversionResult,
  DryRunInput,
  SubmissionState,
  Verdict,
} from '../domain/submission/run.js';
import type { Signal, SignalPayload } from '../domain/submission/signals.js';
import type { Status } from '../domain/submission/status.js';
import { initialState, type Submission } from '../domain/submission/stored.js';
import {
  ARENA_SCHEDULE,
  CAPACITY_WORKFLOW,
  conversionName,
  RECONCILER_SCHEDULE,
  RECONCILER_RUN_SECONDS,
  SEARCH_ATTRIBUTES,
  TASK_QUEUE,
  WORKER_HEARTBEAT_SECONDS,
} from '../domain/support/temporal-names.js';
import type { Delivery } from '../domain/webhook/delivery.js';

export interface TemporalTarget {
  connection: ConnectionOptions;
  namespace: string;
  ui: string | null;
}

/** `missing` is a workflow that never started, or whose history has expired. */
export type WorkflowState = 'running' | 'missing' | 'terminated' | 'closed';

export interface ListedRun {
  type: string;
  status?: Status;
}

/** How soon a run that someone has ended is followed by the next, at the latest. */
const RECONCILER_INTERVAL_MS = 30_000;
const CALL_DEADLINE_MS = 5000;
/** A worker that has missed ten heartbeats is frozen or dead. */
const SILENCE_SECONDS = 10 * WORKER_HEARTBEAT_SECONDS;
/** gRPC's INVALID_ARGUMENT, PERMISSION_DENIED and UNIMPLEMENTED, as from an older or stricter Temporal. */
const NOT_OFFERED: number[] = [3, 7, 12];
const KEYWORD = 2;
const WORKFLOW_TASK_QUEUE = 1;

/** Starts, signals and schedules Slipway's workflows. It connects on first use, and again after an outage. */
export class Temporal {
  private readonly connection: Connection;
  private readonly client: Client;

  constructor(private readonly target: TemporalTarget) {
    // By default gRPC waits up to two minutes between tries, long after a restarted server is back.
    const channelArgs = { 'grpc.initial_reconnect_backoff_ms': 100, 'grpc.max_reconnect_backoff_ms': 1000 };
    this.connection = Connection.lazy({ ...target.connection, channelArgs });
    this.client = new Client({ connection: this.connection, namespace: target.namespace });
  }

  /**
   * Safe to repeat, also after the run has closed. Returns false if the id belongs to another record's run, as when
   * the database has been replaced.
   */
  async startSubmission(submission: Submission): Promise<boolean> {
    const state = initialState(submission);
    const keyword = (name: string, value: string) => ({ key: defineSearchAttributeKey(name, 'KEYWORD'), value });
    try {
      await this.bounded(() =>
        this.client.workflow.start('submission', {
          args: [state],
          workflowId: state.submission_id,
          taskQueue: TASK_QUEUE,
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
          memo: { submitted_at: submission.created_at },
          staticSummary: `Convert, deploy and check \`${state.model_repo.replaceAll('`', "'").slice(0, 140)}\``,
          staticDetails: describeGate(state),
          typedSearchAttributes: [
            keyword(SEARCH_ATTRIBUTES.status, state.status),
            keyword(SEARCH_ATTRIBUTES.model, state.model_repo),
          ],
        }),
      );
      return true;
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      return (await this.describe(submission.id))?.memo?.submitted_at === submission.created_at;
    }
  }

  dryRun(input: DryRunInput, abort: AbortSignal): Promise<Verdict<{ found: DryRun }>> {
    return this.ask('dryRun', [input], 'Say what a submission would do', abort);
  }

  reconcilerDryRun(abort: AbortSignal): Promise<ReconcilerPlan> {
    return this.ask('reconcilerDryRun', [], 'Say what the reconciler would do', abort);
  }

  /** Waits for a worker's answer. If `abort` ends the wait, the work is cancelled too. */
  private async ask<Answer>(type: string, args: unknown[], staticSummary: string, abort: AbortSignal): Promise<Answer> {
    const workflowId = `dry-run-${randomUUID()}`;
    const options = {
      args,
      workflowId,
      taskQueue: TASK_QUEUE,
      workflowExecutionTimeout: '1 hour',
      staticSummary,
    } as const;
    const handle = await this.bounded(() => this.client.workflow.start(type, options));
    try {
      return (await this.client.withAbortSignal(abort, () => handle.result())) as Answer;
    } finally {
      if (abort.aborted) await this.bounded(() => handle.cancel());
    }
  }

  /** Returns false if the workflow is not running. Temporal keeps a signal while no worker is up. */
  async signal(id: string, signal: Signal | 'repair' | 'resync', payload: SignalPayload = {}): Promise<boolean> {
    try {
      await this.bounded(() => this.client.workflow.getHandle(id).signal(signal, payload));
      return true;
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return false;
      throw error;
    }
  }

  /** Has the capacity workflow look at the queue, and starts it if need be. */
  async wakeCapacity(): Promise<void> {
    await this.bounded(() =>
      this.client.workflow.signalWithStart('capacity', {
        workflowId: CAPACITY_WORKFLOW,
        taskQueue: TASK_QUEUE,
        signal: 'wake',
        staticSummary: 'Grant slots and the processor',
      }),
    );
  }

  /** Starts the artifact's conversion or joins the one under way, and waits for it. */
  async convert(input: ConversionInput, abort: AbortSignal): Promise<ConversionResult> {
    const { firstExecutionRunId } = await this.bounded(() =>
      this.client.workflow.start('conversion', {
        args: [input],
        workflowId: conversionName(input.artifact),
        taskQueue: TASK_QUEUE,
        workflowIdConflictPolicy: 'USE_EXISTING',
        staticSummary: `Make one ${input.quantization} artifact for every submission that wants it`,
      }),
    );
    return this.conversionEnded(input.artifact, firstExecutionRunId, abort);
  }

  /** Cancels one run of a conversion, and waits until it has removed its job. */
  async stopConversion(artifact: string, runId: string, abort: AbortSignal): Promise<void> {
    try {
      await this.bounded(() => this.client.workflow.getHandle(conversionName(artifact), runId).cancel());
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    }
    await this.conversionEnded(artifact, runId, abort);
  }

  /** A conversion that is not there, or that somebody stopped, counts as abandoned. */
  private async conversionEnded(artifact: string, runId: string, abort: AbortSignal): Promise<ConversionResult> {
    const handle = this.client.workflow.getHandle(conversionName(artifact), runId);
    try {
      return (await this.client.withAbortSignal(abort, () => handle.result())) as ConversionResult;
    } catch (error) {
      abort.throwIfAborted();
      if (error instanceof WorkflowFailedError || error instanceof WorkflowNotFoundError)
        return { outcome: 'abandoned' };
      throw error;
    }
  }

  async stateOf(workflowId: string): Promise<WorkflowState> {
    const status = (await this.describe(workflowId))?.status.name;
    if (status === undefined) return 'missing';
    if (status === 'RUNNING' || status === 'CONTINUED_AS_NEW') return 'running';
    return status === 'TERMINATED' ? 'terminated' : 'closed';
  }

  /** The id of the workflow's run, if it has one that is running. */
  async runningRunOf(workflowId: string): Promise<string | undefined> {
    const run = await this.describe(workflowId);
    return run?.status.name === 'RUNNING' ? run.runId : undefined;
  }

  async isRepairing(workflowId: string): Promise<boolean> {
    const activities = (await this.describe(workflowId))?.raw.pendingActivities ?? [];
    return activities.some(({ activityType }) => activityType?.name === 'repair');
  }

  /** The submission's status, as its workflow has it. */
  async statusShownBy(workflowId: string): Promise<Status | undefined> {
    const attributes = (await this.describe(workflowId))?.typedSearchAttributes;
    return attributes?.get(defineSearchAttributeKey(SEARCH_ATTRIBUTES.status, 'KEYWORD')) as Status | undefined;
  }

  /** From an index that lags. Ask `stateOf` before acting on an id's absence. */
  async running(): Promise<Map<string, ListedRun>> {
    const runs = new Map<string, ListedRun>();
    const query = `TaskQueue = '${TASK_QUEUE}' AND ExecutionStatus = 'Running'`;
    const request = { namespace: this.target.namespace, query, pageSize: 1000 };
    // The client's own list decodes every memo and attribute, which is most of a pass's work.
    for (let nextPageToken: Uint8Array | undefined; nextPageToken?.length !== 0;) {
      const page = await this.bounded(
        () => this.client.workflowService.listWorkflowExecutions({ ...request, nextPageToken }),
        30_000,
      );
      for (const { execution, type, searchAttributes } of page.executions) {
        const shown = searchAttributes?.indexedFields?.[SEARCH_ATTRIBUTES.status];
        runs.set(execution!.workflowId!, {
          type: type!.name!,
          status: shown && defaultPayloadConverter.fromPayload(shown),
        });
      }
      nextPageToken = page.nextPageToken;
    }
    return runs;
  }

  /**
   * Workers that poll and have not fallen silent. Polls alone say little: one lasts up to 60 s, and Temporal counts its
   * end as a sign of life. They are all there is to go by where Temporal keeps no heartbeats.
   */
  async workerCount(): Promise<number> {
    const { pollers } = await this.bounded(() =>
      this.client.workflowService.describeTaskQueue({
        namespace: this.target.namespace,
        taskQueue: { name: TASK_QUEUE },
        taskQueueType: WORKFLOW_TASK_QUEUE,
      }),
    );
    const heartbeats = await this.lastHeartbeats();
    const now = Date.now() / 1000;
    return pollers.filter(({ identity, lastAccessTime }) =>
      heartbeats
        ? now - (heartbeats.get(identity!) ?? 0) < SILENCE_SECONDS
        : now - Number(lastAccessTime?.seconds) < 90,
    ).length;
  }

  /** The SDK's first heartbeat comes an interval late, and until then the worker would not count. */
  async announceWorker(workerIdentity: string): Promise<void> {
    const heartbeat = { workerIdentity, workerInstanceKey: randomUUID(), taskQueue: TASK_QUEUE };
    await this.bounded(() =>
      this.client.workflowService.recordWorkerHeartbeat({
        namespace: this.target.namespace,
        workerHeartbeat: [{ ...heartbeat, heartbeatTime: msToTs(Date.now()) }],
      }),
    );
  }

  /** In seconds, by identity, which a restarted container shares with the one before. */
  private async lastHeartbeats(): Promise<Map<string, number> | undefined> {
    const { namespace } = this.target;
    const request = { namespace, query: `TaskQueue = '${TASK_QUEUE}'` };
    const times = new Map<string, number>();
    try {
      const { namespaceInfo } = await this.bounded(() => this.client.workflowService.describeNamespace({ namespace }));
      if (!namespaceInfo?.capabilities?.workerHeartbeats) return undefined;
      const { workersInfo } = await this.bounded(() => this.client.workflowService.listWorkers(request));
      for (const { workerHeartbeat } of workersInfo) {
        const identity = workerHeartbeat?.workerIdentity ?? '';
        times.set(identity, Math.max(times.get(identity) ?? 0, Number(workerHeartbeat?.heartbeatTime?.seconds ?? 0)));
      }
      return times;
    } catch (error) {
      if (isGrpcServiceError(error) && NOT_OFFERED.includes(error.code)) return undefined;
      throw error;
    }
  }

  async registerSearchAttributes(): Promise<void> {
    const { namespace } = this.target;
    const { operatorService } = this.connection;
    const { customAttributes } = await this.bounded(() => operatorService.listSearchAttributes({ namespace }));
    const missing = Object.values(SEARCH_ATTRIBUTES).filter((name) => !(name in customAttributes));
    if (missing.length === 0) return;
    const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
    await this.bounded(() => operatorService.addSearchAttributes({ namespace, searchAttributes }));
  }

  /** The next run waits behind the one under way, so there is no gap, and a run that someone ends is replaced. */
  async scheduleReconciler(): Promise<void> {
    try {
      await this.bounded(() =>
        this.client.schedule.create({
          scheduleId: RECONCILER_SCHEDULE,
          spec: { intervals: [{ every: RECONCILER_INTERVAL_MS }] },
          action: {
            type: 'startWorkflow',
            workflowType: 'reconciler',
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
    await this.bounded(() => this.client.schedule.getHandle(RECONCILER_SCHEDULE).trigger('BUFFER_ONE'));
  }

  async hasReconciler(): Promise<boolean> {
    try {
      await this.bounded(() => this.client.schedule.getHandle(RECONCILER_SCHEDULE).describe());
      return true;
    } catch (error) {
      if (error instanceof ScheduleNotFoundError) return false;
      throw error;
    }
  }

  async scheduleArena(everySeconds: number): Promise<void> {
    const spec = { intervals: [{ every: Math.round(everySeconds) * 1000 }] };
    const action = {
      type: 'startWorkflow' as const,
      workflowType: 'arenaReview',
      workflowId: 'arena',
      taskQueue: TASK_QUEUE,
      staticSummary: 'Retire and promote on the evidence',
    };
    try {
      await this.bounded(() => this.client.schedule.create({ scheduleId: ARENA_SCHEDULE, spec, action }));
    } catch (error) {
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
      const schedule = this.client.schedule.getHandle(ARENA_SCHEDULE);
      // Describing a schedule takes a worker of Temporal's own, which may be slow to start.
      await this.bounded(() => schedule.update(({ state, policies }) => ({ spec, action, state, policies })), 30_000);
    }
  }

  /** Safe to repeat. */
  async startBattleRun(run_id: string): Promise<void> {
    try {
      await this.bounded(() =>
        this.client.workflow.start('battleRun', {
          args: [{ run_id }],
          workflowId: run_id,
          taskQueue: TASK_QUEUE,
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
          staticSummary: 'Hold battles that a model judges',
        }),
      );
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  }

  async cancelBattleRun(run_id: string): Promise<void> {
    await this.startBattleRun(run_id);
    await this.bounded(() => this.client.workflow.getHandle(run_id).cancel());
  }

  /** Safe to repeat, also after the delivery has ended. */
  async startDelivery(delivery: Delivery): Promise<void> {
    try {
      await this.bounded(() =>
        this.client.workflow.start('webhook', {
          args: [delivery],
          workflowId: `webhook-${delivery.webhook}-${delivery.cursor}`,
          taskQueue: TASK_QUEUE,
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
          staticSummary: `Tell ${delivery.webhook} of a change to \`${delivery.submission_id}\``,
        }),
      );
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  }

  get ui(): string | null {
    return this.target.ui;
  }

  pageOf(workflowId: string): string | null {
    const { ui, namespace } = this.target;
    return ui && `${ui}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(workflowId)}`;
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private async describe(workflowId: string): Promise<WorkflowExecutionDescription | undefined> {
    try {
      return await this.bounded(() => this.client.workflow.getHandle(workflowId).describe());
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  private bounded<Result>(call: () => Promise<Result>, milliseconds = CALL_DEADLINE_MS): Promise<Result> {
    return this.connection.withDeadline(Date.now() + milliseconds, call);
  }
}

function describeGate({ submission_id, gate }: SubmissionState): string {
  const needs = gate.judge ? 'It is a judge.' : `To be deployed, it needs ${describeRule(gate.latency_check)}.`;
  return `${needs}\n\nIts log: \`slipway logs ${submission_id}\``;
}
