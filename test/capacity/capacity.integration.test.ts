import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished } from 'vitest';
import { tryLock } from '../../adapters/system/lock.js';
import { cacheOf } from '../../adapters/tools/cache.js';
import { capacityReport } from '../../domain/submission/api.js';
import { makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = new Rig();
const settings = {
  capacity: { engines: 1 },
  sleep: { when_short: false },
  latency_check: { rule: 'best_round', requests: 1 },
};
const generation_params = { max_output_tokens: 4 };
let model_repo: string;

beforeAll(async () => {
  await rig.open(settings);
  model_repo = await rig.newRepo();
});
afterAll(() => rig.close());
afterEach(async () => {
  rig.engineRules({});
  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
});

const submit = (changes = {}) => rig.submit({ model_repo, generation_params, ...changes });
const waits = (id: string, place = 1) =>
  until(`${id} is number ${place}`, async () => (await rig.api.get(id)).waiting.find((each) => each.place === place));

it('queues runs for one engine in turns, and passes on the slot of one that is cancelled or dies', async () => {
  const first = await submit();
  await rig.reaches(first, 'deployed');
  const second = await submit();
  expect(await waits(second)).toMatchObject({
    stage: 'deploy',
    waits_for: expect.stringContaining(`held by ${first}`),
  });
  const third = await submit();
  await waits(third, 2);

  const { submission_id: fourth } = await (await rig.clientFor('bo')).submit({ model_repo, generation_params });
  await waits(fourth, 1);
  await rig.api.signalAndWait(second, 'cancel');
  await waits(third, 2);
  expect(capacityReport.parse(await rig.api.capacity())).toMatchObject({
    limits: { engines: 1 },
    used: { engines: 1 },
    claims: [first, fourth, third].map((submission_id, place) => ({ submission_id, place: place || null })),
  });

  await rig.temporal.workflow.getHandle('capacity').terminate();
  await rig.temporal.workflow.getHandle(first).terminate();
  expect((await rig.reaches(fourth, 'deployed')).waiting).toEqual([]);
  await waits(third, 1);
  expect(rig.engines()).toHaveLength(1);
});

it('gives a latency check the processor to itself', async () => {
  rig.engineRules({ holdRequest: 1 });
  const checked = await submit();
  await until('its request is held', () => rig.engineSaw(checked, 'request').length === 1);
  const converted = await submit({ model_repo: await rig.newRepo() });
  expect(await waits(converted)).toMatchObject({
    stage: 'convert',
    waits_for: expect.stringContaining(`latency check of ${checked}`),
  });
  expect(rig.jobs()).toEqual([]);

  rig.engineRules({});
  await rig.logs(converted, /waiting for 1 engine/);
});

it('leaves the processor to others while the Python converter installs', async () => {
  // A cache with every tool but that, in which an install waits for as long as this test lasts.
  const cache = join(rig.root, 'cache');
  const { env } = rig;
  mkdirSync(join(cache, 'tools'), { recursive: true });
  for (const tool of readdirSync(join(cacheOf(), 'tools')).filter((name) => !name.startsWith('python'))) {
    symlinkSync(join(cacheOf(), 'tools', tool), join(cache, 'tools', tool));
  }
  const release = tryLock(join(cache, 'lock'))!;
  rig.env = { ...env, SLIPWAY_CACHE: cache };
  onTestFinished(async () => {
    rig.env = env;
    await rig.restart('worker');
    release();
  });
  await rig.restart('worker');

  const granite = await makeCheckpoint(rig.root);
  await patchJson(granite, 'config.json', { architectures: ['GraniteForCausalLM'], model_type: 'granite' });
  const waiting = await submit({ model_repo: granite });
  await rig.logs(waiting, /Waiting for another install/);
  await rig.reaches(await submit({ model_repo: await rig.newRepo() }), 'deployed');
  expect(await rig.api.get(waiting)).toMatchObject({ status: 'pending', stage: 'convert' });
});

it('evaluates a batch on one engine, by measuring the serving copies', async () => {
  await rig.workerSettings({
    ...settings,
    profile: { levels: [1, 2], samples: 2, input_tokens: 16 },
    safety: { judge: 'lexicon', samples: 6 },
  });
  const ids = await Promise.all([submit({ evaluate_only: true }), submit({ evaluate_only: true })]);
  for (const id of ids) {
    expect(await rig.api.measured(id)).toMatchObject({
      status: 'inactive',
      status_reason: expect.stringMatching(/evaluated/),
      profile: { outcome: 'done', isolated: false },
      safety: { outcome: 'done', judge: { type: 'lexicon' } },
    });
    expect(await rig.lines(id, /a second one cannot fit.*capacity.engines/)).toHaveLength(1);
  }

  await rig.api.signalAndWait(ids[0], 'redeploy');
  expect(await rig.api.measured(ids[0])).toMatchObject({
    status: 'deployed',
    profile: { number: 1 },
    safety: { number: 1 },
  });
});

it('ends a scoring whose judge can never fit, and deactivates a model after deployed_ttl', async () => {
  const judge = { type: 'classifier', model: await rig.newRepo({ labels: 2 }), harmful_labels: ['LABEL_1'] };
  await rig.workerSettings({ ...settings, safety: { judge }, deployed_ttl: '2s' });
  await rig.restart('server');
  const id = await submit();
  const record = await rig.reaches(id, 'inactive');
  expect(record.status_reason).toMatch(/not used for 2 s \(deployed_ttl\)/);
  expect(record.safety).toMatchObject({
    outcome: 'failed',
    reason: expect.stringMatching(`held by ${id} \\(capacity.engines\\)`),
  });
  expect(await rig.api.list({ labels: { role: 'judge' } })).toEqual([]);
});
