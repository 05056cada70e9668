import { fileURLToPath } from 'node:url';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { afterAll, afterEach, beforeAll, expect, it, vi } from 'vitest';
import type { Services } from '../../activities/support/services.js';
import { loadSettings } from '../../adapters/settings/load.js';
import { temporalSettings } from '../../adapters/settings/temporal.js';
import { Temporal } from '../../client/temporal/index.js';
import { gateOf } from '../../domain/submission/gate.js';
import { TASK_QUEUE } from '../../domain/support/temporal-names.js';
// Figures from five public run logs of Chai Research's Chaiverse, whose pipeline Slipway re-creates.
import runs from '../fixtures/recorded-runs.json' with { type: 'json' };
import { makeCheckpoint } from '../support/checkpoints.js';
import { startModerations, type Moderations } from '../support/moderations.js';
import { RecordedWorld } from '../support/recorded-world.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

// The real workflows, activities and records on a real Temporal, with engines that give the recorded figures.

// From the build, because they start programs that lie beside them.
const built = (path: string) => import(new URL(`../../dist/${path}`, import.meta.url).href);
const { createActivities } = await built('activities/index.js');
const { createServices } = await built('activities/support/services.js');
const { createAdapters } = await built('adapters/index.js');

const HIDDEN = 64;
const rig = new Rig();
const world = new RecordedWorld(HIDDEN);
let judge: Moderations;
let services: Services;
let connection: NativeConnection;
let stopWorker: () => Promise<void>;

async function startWorker() {
  const worker = await Worker.create({
    connection,
    taskQueue: TASK_QUEUE,
    workflowBundle: { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) },
    activities: createActivities(services),
    maxHeartbeatThrottleInterval: '200ms',
    stickyQueueScheduleToStartTimeout: '1s',
  });
  const running = worker.run();
  stopWorker = () => (worker.shutdown(), running);
}

beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
  judge = await startModerations();
  await rig.open({
    latency_check: { rule: 'best_round', limit: '3.5s' },
    tokenizer_check: 'warn',
    deploy: { timeout: '1s' },
    profile: { levels: [1, 2, 3, 4, 5] },
    safety: { samples: 10, concurrency: 2, judge: { type: 'moderations', url: judge.url } },
  });
  await rig.stop('worker', 'SIGTERM');
  const settings = loadSettings(undefined, rig.env);
  const adapters = await createAdapters(settings, rig.env);
  const temporal = new Temporal(temporalSettings(rig.env));
  services = {
    ...createServices(adapters, settings, temporal),
    runtime: world.runtime(adapters.runtime),
    engines: { ...adapters.engines, 'llama.cpp': world.engine() },
  };
  connection = await NativeConnection.connect({ address: rig.temporalAddress });
  world.table = runs[4]!.profile!;
  // Only the latency check's own clock stands still, and it moves by what the engine says.
  const now = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() =>
    new Error().stack!.includes('activities/latency') ? world.skew : now(),
  );
  await startWorker();
});

afterAll(async () => {
  await stopWorker();
  await Promise.all([connection.close(), services.temporal.close(), services.records.close(), judge.close()]);
  await rig.close();
});

afterEach(async () => {
  await rig.tearDownAll();
  expect([[...world.running.keys()], await rig.records.holds.find()]).toEqual([[], []]);
  Object.assign(world, { profilerIsReady: true, holdLevel: undefined });
  world.started.length = judge.judged.length = 0;
});

/** Submits the story's version of its repo, and checks the latency check against the recording. */
async function begin(number: number, labels?: number) {
  const { model_repo, version, submission_id, service_name, rounds, passed } = runs[number - 1]!;
  rig.hub.addRepo(model_repo, await makeCheckpoint(rig.root, { seed: number, hidden: HIDDEN, labels }));
  for (let earlier = 1; earlier < version; earlier++) {
    const request = { model_repo, quantization: 'q8_0' } as const;
    const fresh = { model_repo, request, developer_uid: 'ana', gate: gateOf(services.settings, null) };
    const { id } = (await rig.records.submissions.create(fresh)).submission;
    await rig.records.phases.transition({
      submission_id: id,
      phase: 0,
      to: 'cancelled',
      reason: 'Earlier',
      actor: 'ana',
    });
  }
  world.latencies = rounds.flatMap(({ latencies }) => latencies);
  expect(await rig.submit({ model_repo })).toBe(submission_id);

  const { latency_check } = await rig.api.settled(submission_id);
  expect(latency_check!.passed).toBe(passed);
  expect(latency_check!.rounds.map(({ percentiles }) => percentiles[70])).toEqual(
    rounds.map(({ percentiles }) => expect.closeTo(percentiles[70], 9)),
  );
  return { id: submission_id, name: service_name, statuses: ['pending', ...new Set(runs[number - 1]!.statuses)] };
}

it('1: a chat model passes at once, is scored, and is retired', async () => {
  const { id, statuses } = await begin(1);
  await rig.api.measured(id);
  const { submission } = await rig.api.signalAndWait(id, 'deactivate', { reason: 'underperforming' });
  expect(submission).toMatchObject({ family_friendly_score: 1, safety: { safe: 10 } });
  expect(await rig.statusesOf(id)).toEqual(statuses);
});

it('2: a reward model is too slow in three rounds', async () => {
  const { id, name, statuses } = await begin(2, 8);
  expect(await rig.api.get(id)).toMatchObject({
    status_reason: expect.stringMatching(/p70 latency was 4.01 s in round 3 of 3, over the limit of 3.5 s/),
    profile: null,
    safety: null,
  });
  expect([await rig.statusesOf(id), world.started]).toEqual([statuses, [name]]);
});

it("3: a chat model's profiler never becomes ready; it is scored, retired and torn down", async () => {
  world.profilerIsReady = false;
  const { id, name, statuses } = await begin(3);
  const record = await rig.api.measured(id);
  expect(record).toMatchObject({ status: 'deployed', family_friendly_score: 1, latencies: null });
  expect(record.unmeasured.throughput_3p7s).toMatch(/profiler's engine was not ready within 1 s/);
  expect([...world.running.values()].map((each) => each.name)).toEqual([name]);
  for (const signal of ['deactivate', 'teardown'] as const) await rig.api.signalAndWait(id, signal);
  expect(await rig.statusesOf(id)).toEqual(statuses);
});

it('4: a reward model passes its second round; the worker stops twice in its profile; teardown comes three times', async () => {
  const stale = { name: `${runs[3]!.service_name}-profiler`, lease: 'stale' };
  world.running.set(`${stale.name} stale`, { ...stale, manifest: { runtime: 'local', owner: 'capacity' } });
  world.holdLevel = 2;
  const { id, name, statuses } = await begin(4, 4);
  for (const [level, next] of [[2, 4], [4]]) {
    await until(`level ${level} runs`, () => world.started.includes(`load ${level}`));
    await stopWorker();
    world.holdLevel = next;
    await startWorker();
  }
  expect((await rig.api.measured(id)).profile).toMatchObject({ outcome: 'done', input_tokens: 256, output_tokens: 1 });
  expect(world.started).toEqual([name, stale.name, ...[1, 2, 3, 4, 5].map((level) => `load ${level}`)]);
  expect(await rig.lines(id, /Removed a stale/)).toHaveLength(1);

  await rig.api.signalAndWait(id, 'deactivate');
  const outcomes = [];
  for (let times = 0; times < 3; times++) outcomes.push((await rig.api.signalAndWait(id, 'teardown')).outcome);
  expect([outcomes, await rig.statusesOf(id)]).toEqual([['applied', 'unchanged', 'unchanged'], statuses]);
});

it('5: a chat model passes; its scoring is retried once and loses nothing; it is torn down while deployed', async () => {
  judge.rule = () => (judge.judged.length === 6 && judge.fail(1), []);
  const { id, statuses } = await begin(5);
  await rig.api.measured(id);
  expect(await rig.lines(id, /Trying again/)).toHaveLength(1);
  expect(judge.judged).toHaveLength(10);

  const { submission } = await rig.api.signalAndWait(id, 'teardown');
  expect(submission).toMatchObject({
    latencies: world.table,
    throughput_3p7s: expect.closeTo(0.84, 2),
    safety: { safe: 10 },
  });
  expect(await rig.statusesOf(id)).toEqual(statuses);
});
