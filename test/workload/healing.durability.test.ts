import * as fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stopAllWorkloads } from '../../adapters/runtime/local/index.js';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { slipway } from '../cli/support.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = new Rig();
const SETTINGS = {
  latency_check: { rule: 'best_round', requests: 1 },
  // Less than it takes to be sure of a hang.
  deploy: { timeout: '15s' },
  reconciler: { interval: '1s', max_orphans: 1 },
};
const generation_params = { max_output_tokens: 4, max_input_tokens: 100, temperature: 0 };
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
let frozen: string, swamped: string, failing: string, damaged: string, source: string;

const replyOf = async (name: string) => (await rig.api.chat(name, hello)).model_output;
const modelFileOf = async (id: string) => fileURLToPath(`${(await rig.api.get(id)).artifact_uri}/model.gguf`);
const isHealthy = (id: string) => until(`${id} is healthy`, async () => (await rig.api.get(id)).health === 'healthy');
const isUnhealthy = (id: string, why: RegExp) =>
  until(`${id} is unhealthy: ${why}`, async () => why.test((await rig.api.get(id)).health_reason ?? ''));
const command = async (...args: string[]) =>
  (await slipway(args, { env: { ...rig.env, SLIPWAY_URL: rig.url, SLIPWAY_API_KEY: apiKeyOf(rig.home) } })).stdout;

function flipByte(file: string) {
  const { size } = fs.statSync(file);
  const fd = fs.openSync(file, 'r+');
  fs.writeSync(fd, Buffer.of(fs.readFileSync(file)[size - 100]! ^ 0xff), 0, 1, size - 100);
  fs.closeSync(fd);
}

beforeAll(async () => {
  await rig.open(SETTINGS);
  source = await makeCheckpoint(rig.root, { seed: 90 });
  const model_repo = await rig.newRepo();
  const deploy = (model_repo: string) => rig.deploy({ model_repo, generation_params });
  [frozen, swamped, failing, damaged] = await Promise.all([
    deploy(model_repo),
    deploy(model_repo),
    deploy(model_repo),
    deploy(source),
  ]);
  await rig.api.setAlias('production', frozen);
  for (const id of [failing, damaged]) await rig.api.pin(id);
  rig.engineRules({ swamped, missingModel: failing });
});
afterAll(() => rig.close());

// Side by side, since they mostly wait.
describe.concurrent('with nobody to ask for it', () => {
  it('a frozen engine is replaced within a minute, and one that is silent because it is busy is not', async () => {
    await isUnhealthy(swamped, /does not answer/);
    const { pid } = rig.engines(frozen)[0]!;
    const began = Date.now();
    process.kill(pid, 'SIGSTOP');
    await isUnhealthy(frozen, /does not answer/);
    await rig.logs(frozen, /The engine is back/);
    expect(Date.now() - began).toBeLessThan(60_000);
    expect(rig.engines(frozen).map((each) => each.pid === pid)).toEqual([false]);
    expect(await rig.lines(frozen, /hung, and was killed/)).toHaveLength(1);
    expect(await replyOf('production')).toBeTypeOf('string');
    expect(rig.engineSaw(swamped, 'start')).toHaveLength(1);
  });

  it('an engine that cannot start is tried ever less often, and adds nothing to its history or log', async () => {
    const sizes = async () => [
      (await rig.temporal.workflow.getHandle(failing).describe()).historyLength,
      (await rig.events(failing)).length,
    ];
    process.kill(rig.engines(failing)[0]!.pid, 'SIGKILL');
    await isUnhealthy(failing, /failed to load model/);
    const askAndCount = async () => {
      await expect(replyOf(failing)).rejects.toMatchObject({ code: 'model_unavailable' });
      return rig.engineSaw(failing, 'start').length;
    };
    // The first start, three that crashed, and then one after each of the pauses of 1, 2 and 4 s.
    await until('it has been tried again', async () => (await askAndCount()) >= 5);
    const before = await sizes();
    const began = Date.now();
    await until('it has been tried twice more', async () => (await askAndCount()) >= 7);
    expect(Date.now() - began).toBeGreaterThan(5000);
    expect(await sizes()).toEqual(before);
    for (const args of [['status', failing], ['logs', failing], ['doctor']]) {
      expect(await command(...args)).toContain('failed to load model');
    }
  });

  it('a damaged artifact is never loaded, and is made again once its source is there', async () => {
    const file = await modelFileOf(damaged);
    const whole = fs.readFileSync(file);
    const reply = await replyOf(damaged);
    fs.renameSync(source, `${source}.away`);
    flipByte(file);
    await isUnhealthy(damaged, /part 1 of model\.gguf does not match its SHA-256\. It cannot be converted again/);
    expect([rig.engines(damaged), rig.engineSaw(damaged, 'start').length]).toEqual([[], 1]);
    expect(fs.statSync(file).size).toBe(whole.length);

    fs.renameSync(`${source}.away`, source);
    await isHealthy(damaged);
    expect(fs.readFileSync(file).equals(whole)).toBe(true);
    expect([await replyOf(damaged), rig.engineSaw(damaged, 'start').length]).toEqual([reply, 2]);
  });

  it("the reconciler's schedule is made again", async () => {
    const schedule = rig.temporal.schedule.getHandle('slipway-reconciler');
    await schedule.delete();
    await until('the worker has noticed', () => rig.outputOf('worker').includes('Temporal has lost the reconciler'));
    await until('it is back', () => schedule.describe().catch(() => undefined));
  });
});

it('keeps in the record the flags that the running engine was given', async () => {
  rig.engineRules({});
  await isHealthy(swamped);
  // As if an earlier version had started it.
  const stored = async () => (await rig.records.submissions.get(swamped))!;
  const manifest = { ...(await stored()).manifest!, env: {} };
  const engine_start = { ...(await stored()).engine_start!, incarnation: '' };
  await rig.records.phases.save({ submission_id: swamped, phase: 1 }, { manifest, engine_start }, []);
  await rig.temporal.workflow.getHandle(swamped).signal('repair');
  await until('a repair has re-attached to it', async () => (await stored()).engine_start!.incarnation);
  expect((await stored()).manifest).toEqual(manifest);
  expect(rig.engineSaw(swamped, 'start')).toHaveLength(1);
});

it('brings every model back from its record after Temporal has lost its data, and is true meanwhile', async () => {
  for (const id of [failing, swamped]) await rig.api.signalAndWait(id, 'deactivate', { force: true });
  const reply = await replyOf('production');
  rig.engineRules({ holdStart: true });
  const pending = await rig.submit({ model_repo: source, generation_params });
  await until('it is being deployed', () => rig.engineSaw(pending, 'start').length > 0);
  for (const role of ['worker', 'temporal'] as const) await rig.stop(role, 'SIGTERM');
  await stopAllWorkloads(rig.home);
  expect(await rig.api.get(frozen)).toMatchObject({ status: 'deployed', health: 'unhealthy' });

  for (const end of ['', '-wal', '-shm']) fs.rmSync(join(rig.root, `temporal.db${end}`), { force: true });
  // As bit rot would, which leaves no sign but the bytes.
  const file = await modelFileOf(damaged);
  const whole = fs.readFileSync(file);
  flipByte(file);
  fs.utimesSync(file, 0, 0);
  rig.engineRules({});
  await Promise.all([rig.start('temporal'), rig.start('worker')]);
  await Promise.all([isHealthy(frozen), isHealthy(damaged), rig.reaches(pending, 'deployed')]);
  expect(await replyOf('production')).toBe(reply);
  expect(fs.readFileSync(file).equals(whole)).toBe(true);
  expect([await rig.records.pause.get(), await rig.statusesOf(frozen)]).toEqual([null, ['pending', 'deployed']]);
  await rig.api.signalAndWait(failing, 'redeploy');
  await rig.reaches(failing, 'deployed');
  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
});
