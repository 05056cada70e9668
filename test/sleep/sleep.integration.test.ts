import OpenAI from 'openai';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = new Rig();
const settings = {
  capacity: { engines: 2 },
  latency_check: { rule: 'best_round', requests: 1 },
  sleep: { aliases: ['staging'] },
  gateway: { drain_timeout: '1s' },
};
const generation_params = { max_output_tokens: 2 };
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
let model_repo: string;
let a: string, b: string, c: string;

const ask = async (name: string) => (await rig.api.chat(name, hello)).model_name;
const awake = async () =>
  (await rig.api.list({ status: ['deployed'] })).flatMap((each) => (each.sleep ? [] : each.submission_id)).sort();
const starts = (id: string) => rig.engineSaw(id, 'start').length;

beforeAll(async () => {
  await rig.open(settings);
  model_repo = await rig.newRepo();
  a = await rig.deploy({ model_repo, generation_params });
  b = await rig.deploy({ model_repo, generation_params });
  c = await rig.deploy({ model_repo, generation_params });
});
afterAll(() => rig.close());

it('keeps more models callable than fit, and starts one once for a hundred requests, with no check', async () => {
  const asleep = await rig.api.get(a);
  expect(asleep).toMatchObject({ status: 'deployed', sleep: { state: 'asleep', reason: expect.stringContaining(c) } });
  const { data } = await new OpenAI({ baseURL: `${rig.url}/v1`, apiKey: apiKeyOf(rig.home) }).models.list();
  expect(data.map(({ id }) => id).sort()).toEqual([a, b, c]);
  await rig.api.checkModel(a);
  expect(await awake()).toEqual([b, c]);

  await ask(b);
  expect(new Set(await Promise.all(Array.from({ length: 100 }, () => ask(a))))).toEqual(new Set([a]));
  expect([starts(a), await awake(), rig.engines().length]).toEqual([2, [a, b], 2]);
  const { stages, latency_check, deployment } = asleep;
  expect(await rig.api.get(a)).toMatchObject({ sleep: null, health: 'healthy', stages, latency_check, deployment });
});

it('cuts no request off to sleep', async () => {
  rig.engineRules({ holdFrom: 1 });
  const before = rig.engineSaw(a, 'request').length;
  const reply = ask(a);
  await until('it is in flight', () => rig.engineSaw(a, 'request').length > before);
  expect(await rig.api.signalAndWait(a, 'sleep')).toMatchObject({ outcome: 'dropped', submission: { sleep: null } });
  rig.engineRules({});
  expect(await reply).toBe(a);
});

it("keeps an alias's model awake unless told otherwise, and says at once when that leaves no room", async () => {
  await rig.api.setAlias('production', a);
  await rig.api.setAlias('staging', b);
  expect((await rig.api.signalAndWait(a, 'sleep')).message).toBe('Cannot sleep: it is in use by the alias production.');
  await rig.api.pin(b);
  await expect(ask(c)).rejects.toMatchObject({
    status: 503,
    message: expect.stringMatching(/no room to wake it.*capacity.engines/),
  });
  await rig.api.unpin(b);
  await ask(c);
  expect(await awake()).toEqual([a, c]);
  expect(await ask('staging')).toBe(b);
});

it('rolls back to a model that was deactivated, even if only the bad one can make room, and past one that is gone', async () => {
  await rig.api.pin(b);
  await rig.api.setAlias('production', c);
  await rig.api.signalAndWait(a, 'deactivate');
  const { stages } = await rig.api.get(a);
  expect(await rig.api.rollBackAlias('production')).toMatchObject({ submission_id: a, passed_over: [] });
  expect([await ask('production'), await awake(), (await rig.api.get(a)).stages]).toEqual([a, [a, b], stages]);

  await rig.api.setAlias('production', c);
  await rig.api.setAlias('production', b);
  await rig.api.signalAndWait(c, 'teardown');
  expect(await rig.api.rollBackAlias('production')).toMatchObject({
    submission_id: a,
    passed_over: [`${c} is torn down`],
  });
  await rig.api.unpin(b);
});

it('wakes a model with its reward model for battles and for a measurement, after sleep.after', async () => {
  await rig.api.removeAlias('production');
  await rig.workerSettings({ ...settings, sleep: { aliases: ['staging'], spare: '1ms', after: '2s' } });
  const reward_model = await rig.deploy({ model_repo: await rig.newRepo({ labels: 1 }) });
  const picky = await rig.deploy({ model_repo, reward_model, generation_params: { ...generation_params, best_of: 2 } });
  await until('all are asleep', async () => (await awake()).length === 0);
  expect([rig.engines(), await rig.records.claims.all()]).toEqual([[], []]);
  expect(await ask(picky)).toBe(picky);

  const { run_id } = await rig.api.startBattleRun({ judge: reward_model, models: [a, b], battles: 2 });
  await rig.closing(run_id);
  expect(await rig.api.battleRun(run_id)).toMatchObject({ status: 'done', judged: 2, skipped: 0 });

  await rig.api.addExamples('one', '{"prompt": "a", "completion": "b"}');
  const { comparison_id } = await rig.api.startComparison({ on: 'one', models: [b] });
  expect((await rig.api.compared(comparison_id)).rows).toMatchObject([{ examples: 1, score: 0 }]);
});

it('deactivates a model that cannot start, says why, and leaves nothing', async () => {
  await rig.api.signalAndWait(a, 'sleep');
  rig.engineRules({ missingModel: a });
  await expect(ask(a)).rejects.toMatchObject({ code: expect.stringMatching(/not_deployed/) });
  expect((await rig.reaches(a, 'inactive')).status_reason).toMatch(/^It could not wake: /);
  await rig.api.setAlias('production', b);
  await expect(rig.api.rollBackAlias('production')).rejects.toThrow(
    `no earlier model to go back to. ${a} could not start`,
  );
  await rig.api.removeAlias('staging');
  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
});
