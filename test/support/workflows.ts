import { ApplicationFailure, Context } from '@temporalio/activity';
import type { WorkflowHandle } from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { Worker } from '@temporalio/worker';
import { afterAll, beforeAll } from 'vitest';
import type { Activities } from '../../activities/index.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { SEARCH_ATTRIBUTES, TASK_QUEUE } from '../../domain/support/temporal-names.js';
import type * as workflows from '../../workflows/index.js';
import { DEV_SERVER_ENV, devServerFlags } from './dev-server.js';
import { workflowBundle } from './histories.js';
import { until } from './until.js';

type InputOf<Name extends keyof Activities> = Parameters<Activities[Name]>[0];

/** An activity with no mock answers `{ ok: true }`, so a new stage needs none. */
export type Mocks = { [Name in keyof Activities]?: (input: InputOf<Name>) => unknown };

interface StartOptions {
  /** From `newId`, for an input that must name its workflow. */
  id?: string;
  /** Runs while no worker has seen the workflow. */
  beforeFirstTask?: (handle: WorkflowHandle) => Promise<unknown>;
}

const HEARTBEAT_MS = 50;

/** One workflow under test, and the activities that it and its children have called. */
export class MockedRun {
  handle!: WorkflowHandle;
  /** Each attempt, in the order of their starts. */
  readonly calls: { name: string; input: unknown; ended: boolean; beside: string[] }[] = [];

  /** A test may change the mocks while the workflow runs. */
  constructor(readonly mocks: Mocks) {}

  names() {
    return this.calls.map(({ name }) => name);
  }

  /** The calls of these activities alone, so that a test of their order outlasts the adding of another. */
  orderOf(...names: (keyof Activities)[]) {
    return this.names().filter((name) => names.some((each) => each === name));
  }

  inputsOf<Name extends keyof Activities>(name: Name) {
    return this.calls.filter((call) => call.name === name).map(({ input }) => input as InputOf<Name>);
  }

  /** The activities that were still running when `name` was first called. */
  runningAt(name: keyof Activities) {
    return this.calls.find((call) => call.name === name)?.beside;
  }

  /** Waits for that call, and gives its input. */
  async called<Name extends keyof Activities>(name: Name, times = 1) {
    await until(`${name} has been called ${times} times`, () => this.inputsOf(name).length >= times);
    return this.inputsOf(name)[times - 1]!;
  }

  /** How Temporal says that the workflow ended. */
  async closing() {
    await this.handle.result().catch(() => undefined);
    return (await this.handle.describe()).status.name;
  }

  async answer(name: string, input: never) {
    const beside = this.calls.filter(({ ended }) => !ended).map((call) => call.name);
    const call = { name, input, ended: false, beside };
    this.calls.push(call);
    // A cancel reaches an activity in the reply to a heartbeat.
    const context = Context.current();
    const timer = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
    try {
      const mock = this.mocks[name as keyof Activities];
      return mock ? await mock(input) : { ok: true };
    } finally {
      clearInterval(timer);
      call.ended = true;
    }
  }
}

/** A mock that runs until it is cancelled. */
export function hangs() {
  return Context.current().cancelled;
}

/** A mock that runs until the test calls `release`, or it is cancelled. */
export function held(result: unknown = { ok: true }) {
  let release = () => {};
  const released = new Promise((resolve) => (release = () => resolve(result)));
  return Object.assign(() => Promise.race([released, hangs()]), { release });
}

/** A mock that fails as an activity does once it has used up its retries. */
export function givesUp(message: string, type = 'GaveUp') {
  return () => Promise.reject(ApplicationFailure.nonRetryable(message, type));
}

/**
 * The built workflows on the Temporal that Slipway installs, with mocks for activities. Call it once, at the top of a
 * file, whose tests may then run at once. Time passes as it does outside.
 */
export function mockedWorkflows() {
  const runs = new Map<string, MockedRun>();
  const workers: { worker: Worker; stopped: Promise<void> }[] = [];
  let env: TestWorkflowEnvironment;
  let count = 0;

  /** A child's id begins with its parent's. */
  function answer(input: never) {
    const { activityType, workflowExecution } = Context.current().info;
    const [, run] = [...runs].find(([id]) => workflowExecution?.workflowId.startsWith(id)) ?? [];
    if (!run) throw ApplicationFailure.nonRetryable(`No test started ${workflowExecution?.workflowId}`);
    return run.answer(activityType, input);
  }

  async function startWorker(taskQueue: string) {
    const worker = await Worker.create({
      connection: env.nativeConnection,
      taskQueue,
      workflowBundle,
      activities: { default: answer },
      maxHeartbeatThrottleInterval: HEARTBEAT_MS,
    });
    workers.push({ worker, stopped: worker.run() });
  }

  beforeAll(async () => {
    const { temporal: path } = await ensureTools(['temporal']);
    Object.assign(process.env, DEV_SERVER_ENV);
    env = await TestWorkflowEnvironment.createLocal({
      server: {
        executable: { type: 'existing-path', path },
        extraArgs: [...devServerFlags(), '--output=none'],
        searchAttributes: Object.values(SEARCH_ATTRIBUTES).map((name) => defineSearchAttributeKey(name, 'KEYWORD')),
        log: { format: 'pretty', level: 'never' },
        startupTimeout: '90s',
      },
    });
    await startWorker(TASK_QUEUE);
  });

  afterAll(async () => {
    for (const { worker } of workers) worker.shutdown();
    await Promise.all(workers.map(({ stopped }) => stopped));
    await env.teardown();
  });

  const newId = () => `model-${++count}_v1`;

  async function start<Type extends keyof typeof workflows>(
    type: Type,
    args: Parameters<(typeof workflows)[Type]>,
    mocks: Mocks = {},
    { id = newId(), beforeFirstTask }: StartOptions = {},
  ) {
    const run = new MockedRun(mocks);
    runs.set(id, run);
    const taskQueue = beforeFirstTask ? id : TASK_QUEUE;
    run.handle = await env.client.workflow.start<(...args: unknown[]) => Promise<unknown>>(type, {
      workflowId: id,
      taskQueue,
      args,
    });
    if (beforeFirstTask) {
      await beforeFirstTask(run.handle);
      await startWorker(taskQueue);
    }
    return run;
  }

  return { newId, start, client: () => env.client };
}

export type MockedWorkflows = ReturnType<typeof mockedWorkflows>;
