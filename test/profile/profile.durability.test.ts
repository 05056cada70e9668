import { readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { submissionRecord } from '../../domain/submission/record.js';
import { TASK_QUEUE } from '../../domain/support/temporal-names.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = new Rig();
const profile = { levels: [1, 2, 4], samples: 4, input_tokens: 32, hourly_price: 2 };
const generation_params = { max_output_tokens: 4 };

beforeAll(() => rig.open({ profile, latency_check: { rule: 'best_round', requests: 1 } }));
afterAll(() => rig.close());
afterEach(async () => {
  rig.engineRules({});
  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
});

const profilers = () => rig.engines('-profile');
const levelsOf = async (id: string) => (await rig.api.get(id)).profile!.levels;
/** A load job says 0 once, when it starts. */
const jobsStarted = async (id: string) =>
  (await rig.events(id)).filter((event) => event.type === 'progress' && event.stage === 'profile' && event.done === 0)
    .length;

/** Request 9 is in the second level, and request 26 in the third. */
async function heldAt(id: string, request: number) {
  await until(`request ${request} is held`, () => rig.engineSaw(`${id}-profile`, 'request').length >= request);
}

async function deployAndHold() {
  rig.engineRules({ profiler: { holdFrom: 9 } });
  const id = await rig.deploy({ generation_params });
  await heldAt(id, 9);
  return id;
}

it('finishes through two SIGTERMs to the worker, with one service and no level run twice', async () => {
  const id = await deployAndHold();
  const [first] = await levelsOf(id);
  expect((await rig.api.get(id)).profile).toMatchObject({ outcome: null, progress: { done: 1, total: 3 } });
  await rig.restart('worker', 'SIGTERM');
  rig.engineRules({ profiler: { holdFrom: 26 } });
  await heldAt(id, 26);
  expect(await levelsOf(id)).toHaveLength(2);
  await rig.stop('worker', 'SIGTERM');
  rig.engineRules({});
  await rig.start('worker');

  const record = submissionRecord.strict().parse(await rig.api.measured(id));
  expect(record).toMatchObject({
    status: 'deployed',
    gpu_counts: record.profile!.hardware!.gpu_counts,
    profile: { outcome: 'done', isolated: true, input_tokens: 32, output_tokens: 4, progress: null },
  });
  expect(record.latencies!.map(({ batch_size, samples, failures }) => [batch_size, samples, failures])).toEqual([
    [1, 4, 0],
    [2, 8, 0],
    [4, 16, 0],
  ]);
  expect(record.latencies![0]).toEqual(first);
  expect(first!.cost_per_million_tokens).toBeCloseTo(2e6 / 3600 / first!.tokens_per_second);
  expect(await jobsStarted(id)).toBe(3);
  expect(rig.engineSaw(`${id}-profile`, 'start')).toHaveLength(1);
  expect(rig.engineSaw(id, 'request')).toHaveLength(1);
  expect(profilers()).toEqual([]);
  expect((await rig.records.holds.find()).map(({ kind }) => kind).sort()).toEqual(['artifact', 'service', 'slot']);
});

it('deploys a vanished profiler again, and goes on from the level that it was at', async () => {
  const id = await deployAndHold();
  const [first] = await levelsOf(id);
  const workloads = join(rig.home, 'workloads');
  const folder = readdirSync(workloads).find((name) => name.includes('-profiler.'))!;
  process.kill(rig.pidOf('worker'), 'SIGSTOP');
  try {
    process.kill(profilers()[0]!.pid, 'SIGKILL');
    // Moved in one step: deleting it would race with the engine's exit being written there.
    renameSync(join(workloads, folder), join(rig.root, 'vanished'));
  } finally {
    process.kill(rig.pidOf('worker'), 'SIGCONT');
  }
  await rig.logs(id, /Concurrency 2 is void/);
  rig.engineRules({});

  const { latencies } = await rig.api.measured(id);
  expect(latencies).toEqual([
    first,
    ...[2, 4].map((batch_size) => expect.objectContaining({ batch_size, failures: 0 })),
  ]);
  expect(rig.engineSaw(`${id}-profile`, 'start')).toHaveLength(2);
});

it('stops on cancel with the model still deployed, resumes when asked, and then starts afresh', async () => {
  const id = await deployAndHold();
  expect(await rig.api.signalAndWait(id, 'profile')).toMatchObject({ outcome: 'unchanged' });
  const { outcome, submission } = await rig.api.signalAndWait(id, 'cancel');
  expect([outcome, submission.status, submission.profile!.outcome]).toEqual(['applied', 'deployed', 'cancelled']);
  expect(submission.unmeasured.throughput_3p7s).toMatch(/stopped/);
  expect(profilers()).toEqual([]);

  rig.engineRules({});
  await rig.api.signalAndWait(id, 'profile');
  const resumed = await rig.api.measured(id);
  expect(resumed.profile).toMatchObject({ number: 1, outcome: 'done' });
  expect(resumed.latencies![0]).toEqual(submission.latencies![0]);

  rig.engineRules({ profiler: { holdStart: true } });
  const again = (await rig.api.signalAndWait(id, 'profile')).submission;
  expect(again).toMatchObject({ profile: { number: 2, outcome: null, levels: [] }, latencies: resumed.latencies });
});

it('is cancelled, and has not failed, when the worker that was to stop it is dead', async () => {
  const id = await deployAndHold();
  const child = rig.temporal.workflow.getHandle(`${id}-profile`);
  const connection = await NativeConnection.connect({ address: rig.temporalAddress });
  const workflowBundle = { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) };
  // It runs no activities, and is there at once: the cancel must come before the lost attempt times out.
  const other = await Worker.create({ connection, taskQueue: TASK_QUEUE, workflowBundle });
  await other.runUntil(async () => {
    await rig.stop('worker', 'SIGKILL');
    await child.cancel();
    await until('it begins to clean up', async () => {
      const { events } = await child.fetchHistory();
      return events!.some((each) => each.activityTaskScheduledEventAttributes?.activityType?.name === 'endMeasurement');
    });
  });
  await connection.close();
  await rig.start('worker');
  expect((await rig.api.measured(id)).profile).toMatchObject({ outcome: 'cancelled' });
});

it('is gone before a deactivation is recorded, and goes on after a redeploy', async () => {
  const id = await deployAndHold();
  const { submission } = await rig.api.signalAndWait(id, 'deactivate');
  expect(rig.engines()).toEqual([]);
  expect((await rig.records.holds.find()).map(({ kind }) => kind)).toEqual(['artifact']);

  rig.engineRules({});
  await rig.api.signalAndWait(id, 'redeploy');
  const { latencies } = await rig.api.measured(id);
  expect([latencies!.length, latencies![0]]).toEqual([3, submission.latencies![0]]);
});

it('is cleaned up when its workflow is terminated, or its parent is', async () => {
  const id = await deployAndHold();
  await rig.temporal.workflow.getHandle(`${id}-profile`).terminate();
  expect(await rig.api.measured(id)).toMatchObject({ status: 'deployed', profile: { outcome: 'failed' } });
  expect(profilers()).toEqual([]);

  rig.engineRules({ profiler: { holdFrom: 1 } });
  await rig.api.signalAndWait(id, 'profile');
  await until('the profiler runs', () => profilers().length === 1);
  await rig.temporal.workflow.getHandle(id).terminate();
  expect((await rig.reaches(id, 'failed')).profile!.outcome).toBe('cancelled');
  expect([rig.engines(), await rig.records.claims.all()]).toEqual([[], []]);
  // Its artifact is only cached, until a teardown deletes it.
  const { model_repo } = await rig.api.get(id);
  await rig.deploy({ model_repo, generation_params });
});

it("ends with the cause when the profiler's engine cannot start", async () => {
  rig.engineRules({ profiler: { missingModel: true } });
  const record = await rig.api.measured(await rig.submit({ generation_params }));
  expect(record).toMatchObject({
    status: 'deployed',
    latencies: null,
    throughput_3p7s: null,
    profile: { outcome: 'failed' },
  });
  expect(record.unmeasured.latencies).toMatch(/The profiler's engine exited with code 1[^]*\.missing/);
});

it('measures afresh after a profile in which every request failed', async () => {
  rig.engineRules({ profiler: { failRequests: Array.from({ length: 50 }, (_, index) => index + 1) } });
  const id = await rig.submit({ generation_params });
  expect((await rig.api.measured(id)).profile!.reason).toMatch(/Every request failed/);
  rig.engineRules({});
  await rig.api.signalAndWait(id, 'profile');
  expect((await rig.api.measured(id)).latencies!.map(({ failures }) => failures)).toEqual([0, 0, 0]);
});

it('gives up, and leaves the model deployed, when a level keeps killing the serving copy', async () => {
  await rig.workerSettings({ profile: { ...profile, levels: [1], isolated: false, enabled: false } });
  const id = await rig.deploy({ generation_params });
  rig.engineRules({ holdFrom: 1 });
  await rig.api.signalAndWait(id, 'profile');
  // The first request was the latency check's.
  for (const request of [2, 3, 4]) {
    await until(`request ${request} is held`, () => rig.engineSaw(id, 'request').length >= request);
    process.kill(rig.engines(id)[0]!.pid, 'SIGKILL');
  }
  expect(await rig.api.measured(id)).toMatchObject({
    status: 'deployed',
    profile: { outcome: 'failed', reason: expect.stringMatching(/stopped 3 times at concurrency 1/) },
  });
});

it('measures a reward model on its serving copy, with scoring requests, and does not score it', async () => {
  await rig.workerSettings({ profile: { ...profile, levels: [2], isolated: false }, safety: {} });
  const id = await rig.submit({ model_repo: await rig.newRepo({ labels: 1 }) });
  expect(await rig.api.measured(id)).toMatchObject({
    profile: { outcome: 'done', isolated: false, output_tokens: 1 },
    latencies: [{ batch_size: 2, failures: 0, time_to_first_token: null }],
    safety: { outcome: 'skipped' },
    family_friendly_score: null,
  });
  expect(rig.engineSaw(`${id}-profile`, 'start')).toEqual([]);
});
