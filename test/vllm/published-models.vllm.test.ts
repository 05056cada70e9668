import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { CHAT, clientsContract, EMBEDDERS } from '../inference/clients-contract.js';
import { VllmRig } from './rig.js';

const rig = new VllmRig();
let model: string;
let embedder: string;

beforeAll(async () => {
  const { HF_ENDPOINT, NODE_EXTRA_CA_CERTS } = process.env;
  const short = { input_tokens: 32, output_tokens: 4 };
  const settings = {
    latency_check: { rule: 'best_round', requests: 1, ...short },
    profile: { enabled: false, samples: 2, max_concurrency: 2, ...short },
    safety: { enabled: false, judge: 'lexicon', samples: 2 },
  };
  await rig.open(settings, { HF_ENDPOINT, NODE_EXTRA_CA_CERTS });
  [model, embedder] = await Promise.all([CHAT, EMBEDDERS[0]].map((model_repo) => rig.deploy({ model_repo })));
});
afterAll(() => rig.close());

test('a chat model passes verification', async () => {
  const passed = { passed: true };
  expect(await rig.api.get(model)).toMatchObject({
    tokenizer_check: passed,
    coherence_check: passed,
    turn_check: passed,
  });
});

clientsContract(() => ({ openai: rig.openai, url: rig.url, apiKey: rig.apiKey, model, embedder }));

test('its replies are judged for safety', async () => {
  await rig.api.signalAndWait(model, 'score');
  await rig.api.measured(model);
  expect((await rig.api.replies(model)).replies).toMatchObject([{ outcome: 'safe' }, { outcome: 'safe' }]);
});

test('two models and a profiler share the memory, with no share set by hand', async () => {
  const before = rig.vllmPids();
  await rig.api.signalAndWait(model, 'profile');
  const { profile, latencies } = await rig.api.measured(model);
  expect([profile.isolated, latencies?.[0]]).toMatchObject([true, { batch_size: 1, failures: 0 }]);
  // Neither had to give way to the profiler.
  expect(rig.vllmPids()).toEqual(expect.arrayContaining(before));
  // By vLLM's own account, the cache holds what was planned and little more.
  const { endpoint } = await rig.engineOf(model);
  const metrics = await text((await endpoint.fetch('/metrics', { method: 'GET' })).body);
  const [blocks, size] = ['num_gpu_blocks', 'block_size'].map((label) =>
    Number(new RegExp(`cache_config_info.*[{,]${label}="(\\d+)"`).exec(metrics)?.[1]),
  );
  const { context_length } = await rig.openai.models.retrieve(model);
  expect(blocks * size).toBeGreaterThan(context_length);
  expect(blocks * size).toBeLessThan(1.1 * context_length);
});
