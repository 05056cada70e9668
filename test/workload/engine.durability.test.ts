import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import LlamaServer from '../../adapters/engine/llama.cpp/index.js';
import { localWorkloads } from '../../adapters/runtime/local/index.js';
import { LLAMA_CPP } from '../../adapters/tools/llama-cpp/release.js';
import { slipway } from '../cli/support.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = new Rig();
const SETTINGS = {
  latency_check: { rule: 'best_round', requests: 2 },
  profile: { enabled: false, levels: [1, 2], samples: 2, input_tokens: 32 },
  safety: { enabled: false, judge: 'lexicon', samples: 6, concurrency: 2 },
};
const generation_params = { max_output_tokens: 4 };
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };

beforeAll(() => rig.open(SETTINGS));
afterAll(() => rig.close());
afterEach(async () => {
  rig.engineRules({});
  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
});

const requestsTo = (id: string) => rig.engineSaw(id, 'request').length;
const asked = (id: string, count: number) => until(`${id} has had ${count} requests`, () => requestsTo(id) >= count);
const givesWay = (id: string, stage: string) =>
  until(`the ${stage} gives way`, async () =>
    (await rig.api.get(id)).waiting.some((wait) => wait.stage === stage && /pause in the chat/.test(wait.waits_for)),
  );
const heldKinds = async () => (await rig.records.holds.find()).map(({ kind }) => kind);

describe('the build and the device', () => {
  it("are in the record, the check and the profile, by the engine's own word, and its log has no prompt", async () => {
    const id = await rig.deploy({ generation_params });
    await rig.api.chat(id, { chat_history: [{ sender: 'User', message: 'the password is swordfish' }] });
    await rig.api.signalAndWait(id, 'profile');
    const { served_by, latency_check, profile, profiled_on } = await rig.api.measured(id);

    const device = expect.stringMatching(/^\S.* \([\w.]+\), 1 thread\b/);
    expect(served_by).toEqual({ build: `llama.cpp ${LLAMA_CPP.version}`, device, warning: null });
    expect([latency_check!.served_by, profile!.served_by]).toEqual([served_by, served_by]);
    expect(profiled_on).toBe(`${served_by!.build} on ${served_by!.device}`);
    const [folder] = readdirSync(join(rig.home, 'workloads'));
    expect(readFileSync(join(rig.home, 'workloads', folder!, '1.log'), 'utf8')).not.toMatch(/swordfish/);
  });

  it('begin a latency check again if they change under it', async () => {
    rig.engineRules({ failRequests: [1], holdRequest: 3 });
    const id = await rig.submit({ generation_params });
    await asked(id, 3);
    expect((await rig.api.get(id)).latency_check).toMatchObject({ rounds: [{ failed: 1 }] });
    rig.engineRules({ args: ['--threads', '2'], holdRequest: 3 });
    process.kill(rig.engines(id)[0]!.pid, 'SIGKILL');

    const { latency_check } = await rig.reaches(id, 'deployed');
    expect(latency_check).toMatchObject({ passed: true, rounds: [{ failed: 0 }] });
    expect(latency_check!.served_by!.device).toMatch(/2 threads/);
  });

  it('begin a profile again if they change under it', async () => {
    const id = await rig.deploy({ generation_params });
    rig.engineRules({ profiler: { holdFrom: 6 } });
    await rig.api.signalAndWait(id, 'profile');
    await asked(`${id}-profile`, 6);
    const [first] = (await rig.api.get(id)).profile!.levels;
    expect(first).toMatchObject({ batch_size: 1 });
    rig.engineRules({ profiler: { args: ['--threads', '2'] } });
    process.kill(rig.engines('-profile')[0]!.pid, 'SIGKILL');

    const { profile, profiled_on } = await rig.api.measured(id);
    expect(profile).toMatchObject({ outcome: 'done', levels: [{ batch_size: 1 }, { batch_size: 2 }] });
    expect(profile!.levels[0]).not.toEqual(first);
    expect(profiled_on).toMatch(/2 threads/);
  });
});

it('keeps the prompts of more chats than it has slots, and reads a measured prompt afresh', async () => {
  const id = await rig.deploy({ generation_params });
  const { generation_params: params, slots } = (await rig.records.submissions.get(id))!.inspected!;
  const [service] = await rig.records.holds.find({ kind: 'service' });
  const endpoint = (await localWorkloads(rig.home).endpoint(service!))!;
  const cachedOf = async (chat: number, length: number, prompt_cache = true) => {
    const prompt = Array.from({ length }, (_, index) => 20 + ((chat * 7 + index) % 100));
    return (await new LlamaServer().complete(endpoint, { prompt, params, prompt_cache }))[0]!.cached_tokens;
  };

  for (let chat = 0; chat < slots + 2; chat++) await cachedOf(chat, 100);
  expect(await cachedOf(0, 120)).toBeGreaterThanOrEqual(100);
  expect(await cachedOf(0, 120, false)).toBe(0);
});

describe('someone who chats', () => {
  it('stops a level of the profile, which is measured again afterwards, also by another worker', async () => {
    const id = await rig.deploy({ generation_params });
    rig.engineRules({ holdFrom: 3, profiler: { holdFrom: 2 } });
    await rig.api.signalAndWait(id, 'profile');
    await asked(`${id}-profile`, 2);
    const chat = rig.api.chat(id, hello);
    await givesWay(id, 'profile');
    expect(await heldKinds()).toEqual(expect.not.arrayContaining(['job']));
    expect(await heldKinds()).toEqual(expect.not.arrayContaining(['processor']));
    expect(await rig.lines(id, /void, because someone chatted/)).toHaveLength(1);

    await rig.restart('worker', 'SIGKILL');
    rig.engineRules({});
    await chat;
    const { profile, waiting } = await rig.api.measured(id);
    expect(profile).toMatchObject({ outcome: 'done', levels: [{ failures: 0 }, { failures: 0 }] });
    expect(waiting).toEqual([]);
  });

  it('stops a scoring, whose dropped replies are asked for again, and holds up no other deployment', async () => {
    const id = await rig.deploy({ generation_params });
    rig.engineRules({ holdFrom: 3 });
    await rig.api.signalAndWait(id, 'score');
    await asked(id, 4);
    const chat = rig.api.chat(id, hello);
    await givesWay(id, 'safety');
    await asked(id, 5);
    await rig.deploy({ generation_params });
    expect(requestsTo(id)).toBe(5);

    rig.engineRules({});
    await chat;
    expect((await rig.api.measured(id)).safety).toMatchObject({ outcome: 'done', safe: 6, unscored: 0 });
  });

  it('can preview a verified model as an admin, and its latency check counts no request from that time', async () => {
    rig.engineRules({ holdRequest: 2 });
    const id = await rig.submit({ generation_params });
    const env = { SLIPWAY_URL: rig.url, SLIPWAY_API_KEY: readFileSync(join(rig.home, 'api-key'), 'utf8').trim() };
    await asked(id, 2);
    await expect(rig.api.chat(id, hello)).rejects.toMatchObject({ code: 'not_deployed' });
    const developer = await rig.clientFor('team');
    await expect(developer.chat(id, { ...hello, preview: true })).rejects.toMatchObject({ status: 403 });

    const { code, stdout } = await slipway(['chat', id, 'Hello', '--preview', '--json'], { env });
    expect([code, JSON.parse(stdout).model_name]).toEqual([0, id]);
    const { latency_check } = await rig.reaches(id, 'deployed');
    expect(await rig.lines(id, /Round 1 is void, because someone chatted/)).toHaveLength(1);
    expect(latency_check!.rounds).toMatchObject([{ latencies: [expect.any(Number), expect.any(Number)] }]);
    expect(requestsTo(id)).toBe(5);
  });

  it('cannot preview a model that has not been verified', async () => {
    rig.engineRules({ holdStart: true });
    const id = await rig.submit({ generation_params });
    await rig.logs(id, /^Starting llama/);
    await expect(rig.api.chat(id, { ...hello, preview: true })).rejects.toMatchObject({ code: 'not_deployed' });
  });

  it('without end gets a score all the same, and no profile', async () => {
    const id = await rig.deploy({ generation_params });
    await rig.workerSettings({ ...SETTINGS, give_way: { quiet: '1h', limit: '500ms' } });
    await rig.api.chat(id, hello);
    await Promise.all([rig.api.signalAndWait(id, 'score'), rig.api.signalAndWait(id, 'profile')]);
    expect(await rig.api.measured(id)).toMatchObject({
      safety: { outcome: 'done', safe: 6 },
      profile: { outcome: 'failed', reason: expect.stringContaining('give_way.limit'), levels: [] },
      throughput_3p7s: null,
    });
  });
});
