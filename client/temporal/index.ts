import { randomUUID } from 'node:crypto';
import {
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  WorkflowNotFoundError,
  type WorkflowExecutionDescription,
  type WorkflowHandleWithFirstExecutionRunId,
  type WorkflowOptions,
  type WorkflowResultType,
  type WorkflowStartOptions,
} from '@temporalio/client';
import { defaultPayloadConverter, defineSearchAttributeKey } from '@temporalio/common';
import type { DryRun } from '../../domain/submission/dry-run.js';
import { describeRule } from '../../domain/latency/rules.js';
import type { ReconcilerPlan } from '../../domain/reconciler/plan.js';
import type {
  ConversionInput,
  ConversionResult,
  DryRunInput,
  SubmissionState,
  Verdict,
} from '../../domain/submission/run.js';
import type { Signal, SignalPayload } from '../../domain/submission/signals.js';
import type { Status } from '../../domain/submission/status.js';
import { initialState, type Submission } from '../../domain/submission/stored.js';
import {
  CAPACITY_WORKFLOW,
  conversionName,
  SEARCH_ATTRIBUTES,
  TASK_QUEUE,
} from '../../domain/support/temporal-names.js';
import { deliveryName, type Delivery } from '../../domain/webhook/delivery.js';
import { Histories } from './histories.js';
import { Link, type TemporalTarget, type Workflows } from './link.js';
import { Schedules } from './schedules.js';
import { Workers } from './workers.js';

/** `missing` is a workflow that never started, or whose history has expired. */
export type WorkflowState = 'running' | 'missing' | 'terminated' | 'closed';

export interface ListedRun {
  type: string;
  status?: Status;
}

type StartOptions = Omit<WorkflowOptions, 'taskQueue'>;

const KEYWORD = 2;
/** Temporal takes 10,000 signals for a run. A history with fewer events than this has room for a `teardown`. */
const LONGEST_HISTORY_FOR_REPAIR = 9000;

/** Starts and signals Slipway's workflows, and says how they stand. */
export class Temporal {
  private readonly link: Link;
  readonly schedules: Schedules;
  readonly workers: Workers;
  readonly histories: Histories;

  constructor(private readonly target: TemporalTarget) {
    this.link = new Link(target);
    this.schedules = new Schedules(this.link);
    this.workers = new Workers(this.link);
    this.histories = new Histories(this.link, (workflowId) => this.describe(workflowId));
  }

  /**
   * Safe to repeat, also after the run has closed. Returns false if the id belongs to another record's run, as when
   * the database has been replaced.
   */
  async startSubmission(submission: Submission): Promise<boolean> {
    const state = initialState(submission);
    const keyword = (name: string, value: string) => ({ key: defineSearchAttributeKey(name, 'KEYWORD'), value });
    const isNew = await this.startOnce('submission', [state], {
      workflowId: state.submission_id,
      memo: { submitted_at: submission.created_at },
      staticSummary: `Convert, deploy and check \`${state.model_repo.replaceAll('`', "'").slice(0, 140)}\``,
      staticDetails: describeGate(state),
      typedSearchAttributes: [
        keyword(SEARCH_ATTRIBUTES.status, state.status),
        keyword(SEARCH_ATTRIBUTES.model, state.model_repo),
      ],
    });
    return isNew || (await this.submittedAt(submission.id)) === submission.created_at;
  }

  /** When the record was made that the workflow was started for. */
  async submittedAt(id: string): Promise<unknown> {
    return (await this.describe(id))?.memo?.submitted_at;
  }

  dryRun(input: DryRunInput, abort: AbortSignal): Promise<Verdict<{ found: DryRun }>> {
    return this.ask('dryRun', [input], 'Say what a submission would do', abort);
  }

  reconcilerDryRun(abort: AbortSignal): Promise<ReconcilerPlan> {
    return this.ask('reconcilerDryRun', [], 'Say what the reconciler would do', abort);
  }

  /** Waits for a worker's answer. If `abort` ends the wait, the work is cancelled too. */
  private async ask<Name extends keyof Workflows>(
    name: Name,
    args: Parameters<Workflows[Name]>,
    staticSummary: string,
    abort: AbortSignal,
  ): Promise<WorkflowResultType<Workflows[Name]>> {
    const workflowId = `dry-run-${randomUUID()}`;
    const handle = await this.start(name, args, { workflowId, workflowExecutionTimeout: '1 hour', staticSummary });
    try {
      return await this.link.client.withAbortSignal(abort, () => handle.result());
    } finally {
      if (abort.aborted) await this.link.bounded(() => handle.cancel());
    }
  }

  /** Returns false if the workflow is not running. Temporal keeps a signal while no worker is up. */
  signal(id: string, signal: Signal | 'resync' | 'wake', payload: SignalPayload = {}): Promise<boolean> {
    return this.send(id, signal, payload);
  }

  /** Sends nothing, and returns false, unless the workflow can act on it now. Ask again if the engine stays down. */
  async askFor(signal: 'repair' | 'wake', id: string): Promise<boolean> {
    return (await this.isIdle(id)) && this.send(id, signal, {});
  }

  /**
   * Whether it may be sent a signal that is repeated until it takes effect. A run cannot begin a new history while a
   * repair waits out an outage, or while no worker is up. Requests would pile up in it until Temporal refused every signal.
   */
  async isIdle(id: string): Promise<boolean> {
    const run = await this.describe(id);
    if (run?.status.name !== 'RUNNING') return false;
    const isBusy = run.raw.pendingWorkflowTask || run.raw.pendingActivities?.length;
    return !isBusy && run.historyLength < LONGEST_HISTORY_FOR_REPAIR;
  }

  private async send(id: string, signal: string, payload: SignalPayload): Promise<boolean> {
    try {
      await this.link.bounded((client) => client.workflow.getHandle(id).signal(signal, payload));
      return true;
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return false;
      throw error;
    }
  }

  /** Has the capacity workflow look at the queue, and starts it if need be. */
  async wakeCapacity(): Promise<void> {
    await this.link.bounded((client) =>
      client.workflow.signalWithStart<Workflows['capacity']>('capacity' satisfies keyof Workflows, {
        workflowId: CAPACITY_WORKFLOW,
        taskQueue: TASK_QUEUE,
        signal: 'wake',
        staticSummary: 'Grant slots and the processor',
      }),
    );
  }

  /** Starts the artifact's conversion or joins the one under way, and waits for it. */
  async convert(input: ConversionInput, abort: AbortSignal): Promise<ConversionResult> {
    const { firstExecutionRunId } = await this.start('conversion', [input], {
      workflowId: conversionName(input.artifact),
      workflowIdConflictPolicy: 'USE_EXISTING',
      staticSummary: `Make one ${input.quantization} artifact for every submission that wants it`,
    });
    return this.conversionEnded(input.artifact, firstExecutionRunId, abort);
  }

  /** Cancels one run of a conversion, and waits until it has removed its job. */
  async stopConversion(artifact: string, runId: string, abort: AbortSignal): Promise<void> {
    try {
      await this.link.bounded((client) => client.workflow.getHandle(conversionName(artifact), runId).cancel());
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    }
    await this.conversionEnded(artifact, runId, abort);
  }

  /** A conversion that is not there, or that somebody stopped, counts as abandoned. */
  private async conversionEnded(artifact: string, runId: string, abort: AbortSignal): Promise<ConversionResult> {
    const handle = this.link.client.workflow.getHandle<Workflows['conversion']>(conversionName(artifact), runId);
    try {
      return await this.link.client.withAbortSignal(abort, () => handle.result());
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

  /** The submission's status, as its workflow has it. */
  async statusShownBy(workflowId: string): Promise<Status | undefined> {
    const attributes = (await this.describe(workflowId))?.typedSearchAttributes;
    return attributes?.get(defineSearchAttributeKey(SEARCH_ATTRIBUTES.status, 'KEYWORD')) as Status | undefined;
  }

  /** From an index that lags. Ask `stateOf` before acting on an id's absence. */
  async running(): Promise<Map<string, ListedRun>> {
    const runs = new Map<string, ListedRun>();
    const query = `TaskQueue = '${TASK_QUEUE}' AND ExecutionStatus = 'Running'`;
    const request = { namespace: this.link.namespace, query, pageSize: 1000 };
    // The client's own list decodes every memo and attribute, which is most of a pass's work.
    for (let nextPageToken: Uint8Array | undefined; nextPageToken?.length !== 0;) {
      const page = await this.link.bounded(
        (client) => client.workflowService.listWorkflowExecutions({ ...request, nextPageToken }),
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

  async registerSearchAttributes(): Promise<void> {
    const { namespace } = this.link;
    const { operatorService } = this.link.connection;
    const { customAttributes } = await this.link.bounded(() => operatorService.listSearchAttributes({ namespace }));
    const missing = Object.values(SEARCH_ATTRIBUTES).filter((name) => !(name in customAttributes));
    if (missing.length === 0) return;
    const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
    await this.link.bounded(() => operatorService.addSearchAttributes({ namespace, searchAttributes }));
  }

  /** Safe to repeat. */
  async startBattleRun(run_id: string): Promise<void> {
    const staticSummary = 'Hold battles that a model judges';
    await this.startOnce('battleRun', [{ run_id }], { workflowId: run_id, staticSummary });
  }

  async cancelBattleRun(run_id: string): Promise<void> {
    await this.startBattleRun(run_id);
    await this.link.bounded((client) => client.workflow.getHandle(run_id).cancel());
  }

  /** Safe to repeat. One that was terminated or lost goes on from the records. */
  async startComparison(comparison_id: string): Promise<void> {
    await this.start('comparison', [{ comparison_id }], {
      workflowId: comparison_id,
      workflowIdConflictPolicy: 'USE_EXISTING',
      staticSummary: 'Evaluate models on the same examples, and recommend one',
    });
  }

  async cancelComparison(comparison_id: string): Promise<void> {
    await this.startComparison(comparison_id);
    await this.link.bounded((client) => client.workflow.getHandle(comparison_id).cancel());
  }

  /** Safe to repeat. One that was lost goes on from the records. */
  async startRollout(rollout_id: string): Promise<void> {
    await this.start('rollout', [{ rollout_id }], {
      workflowId: rollout_id,
      workflowIdConflictPolicy: 'USE_EXISTING',
      staticSummary: "Move an alias's traffic to a model step by step, on evidence",
    });
  }

  /** Safe to repeat, also after the delivery has ended. */
  async startDelivery(delivery: Delivery): Promise<void> {
    await this.startOnce('webhook', [delivery], {
      workflowId: deliveryName(delivery),
      staticSummary: `Tell ${delivery.webhook} of a change to \`${delivery.submission_id}\``,
    });
  }

  get ui(): string | null {
    return this.target.ui;
  }

  pageOf(workflowId: string): string | null {
    const { ui, namespace } = this.target;
    return ui && `${ui}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(workflowId)}`;
  }

  close(): Promise<void> {
    return this.link.connection.close();
  }

  private start<Name extends keyof Workflows>(
    name: Name,
    args: Parameters<Workflows[Name]>,
    options: StartOptions,
  ): Promise<WorkflowHandleWithFirstExecutionRunId<Workflows[Name]>> {
    // The compiler cannot resolve the SDK's conditional type while `Name` is generic. Callers are checked by `args`.
    const all = { ...options, args, taskQueue: TASK_QUEUE } as WorkflowStartOptions<Workflows[Name]>;
    return this.link.bounded((client) => client.workflow.start<Workflows[Name]>(name, all));
  }

  /** Returns false if a workflow has ever had the id. */
  private async startOnce<Name extends keyof Workflows>(
    name: Name,
    args: Parameters<Workflows[Name]>,
    options: StartOptions,
  ): Promise<boolean> {
    try {
      await this.start(name, args, { ...options, workflowIdReusePolicy: 'REJECT_DUPLICATE' });
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  }

  private async describe(workflowId: string): Promise<WorkflowExecutionDescription | undefined> {
    try {
      return await this.link.bounded((client) => client.workflow.getHandle(workflowId).describe());
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }
}

function describeGate({ submission_id, gate }: SubmissionState): string {
  const needs = gate.judge ? 'It is a judge.' : `To be deployed, it needs ${describeRule(gate.latency_check)}.`;
  return `${needs}\n\nIts log: \`slipway logs ${submission_id}\``;
}
