import { afterAll, beforeAll, expect, test } from 'vitest';
import { ensureCompressor } from '../../adapters/tools/index.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { makeAdapter } from '../support/tiny-adapter.js';
import { VLLM_VERSION } from './install.js';
import { askOracle } from './oracle.js';
import { VllmRig } from './rig.js';
import { expectLikeStandIn } from './stand-in-check.js';

const rig = new VllmRig();
const tokens = Array.from({ length: 40 }, (_, at) => 40 + ((at * 37) % 200));
const texts = ['the sea is calm', 'a boat sails to an island where no one has been before'];
let deploying: Record<'adapter' | 'reward' | 'quantized', Promise<string>>;
let expected: Record<'base' | 'adapter' | 'reward' | 'unquantized', number[]>;

beforeAll(async () => {
  // Random weights lose more to rounding than the usual limits allow.
  const quality_check = { enabled: 'auto', max_kl_divergence: 1, min_top_token_agreement: 0.5 };
  await rig.open({ quality_check, profile: { enabled: false, isolated: false, samples: 2, max_concurrency: 2 } });
  // vLLM's attention on a processor takes no head of 16 dimensions.
  const base = await makeCheckpoint(rig.root, { dtype: 'F32', heads: 2 });
  const adapter = await makeAdapter(rig.root, base, { config: { lora_alpha: 64 } });
  const reward = await makeCheckpoint(rig.root, { dtype: 'F32', heads: 2, labels: 1, seed: 1 });
  const wide = await makeCheckpoint(rig.root, { hidden: 128, seed: 2 });
  deploying = {
    adapter: rig.deployExact(adapter),
    reward: rig.deployExact(reward),
    quantized: rig.deploy({ model_repo: wide, quantization: 'w4a16' }),
  };
  [expected] = await Promise.all([
    askOracle({
      base: { folder: base, tokens },
      adapter: { folder: base, adapter, tokens },
      reward: { folder: reward, texts },
      unquantized: { folder: wide, tokens },
    }),
    Promise.allSettled(Object.values(deploying)),
  ]);
});
afterAll(() => rig.close());

const gapsOf = (a: number[], b: number[]) => a.map((value, at) => Math.abs(value - b[at]));
async function logprobsOf(model: string) {
  const { choices } = await rig.openai.completions.create({
    model,
    prompt: tokens,
    echo: true,
    logprobs: 1,
    max_tokens: 0,
  });
  return choices[0].logprobs.token_logprobs.slice(1);
}

test("a merged adapter predicts as PEFT's model does, and not as its base", async () => {
  const id = await deploying.adapter;
  expect((await rig.api.get(id)).served_by.build).toContain(`vLLM ${VLLM_VERSION}`);
  const ours = await logprobsOf(id);
  const [fromPeft, fromBase] = [expected.adapter, expected.base].map((theirs) => Math.max(...gapsOf(theirs, ours)));
  console.log({ fromPeft, fromBase });
  expect(fromPeft).toBeLessThan(0.005);
  expect(fromBase).toBeGreaterThan(0.1);
});

test("a reward model gives transformers' logits", async () => {
  const { predictions } = await rig.api.predict(await deploying.reward, texts);
  const ours = predictions.flatMap(({ logits }) => logits);
  const gap = Math.max(...gapsOf(expected.reward.flat(), ours));
  console.log({ gap });
  expect(gap).toBeLessThan(0.005);
});

test.each(['adapter', 'reward'] as const)('the %s is profiled', async (which) => {
  const id = await deploying[which];
  await rig.api.signalAndWait(id, 'profile');
  expect((await rig.api.measured(id)).latencies?.[0]).toMatchObject({ batch_size: 1, failures: 0 });
});

test('a model in w4a16 has its quality checked, and vLLM predicts as transformers does from it', async () => {
  const id = await deploying.quantized;
  const { quality_check } = await rig.api.get(id);
  const [, folder] = (await rig.engineOf(id)).args;
  const { artifact } = await askOracle({ artifact: { folder, tokens } }, await ensureCompressor());
  const ours = await logprobsOf(id);
  const [fromArtifact, fromOriginal] = [artifact, expected.unquantized].map((theirs) =>
    Math.hypot(...gapsOf(theirs, ours)),
  );
  console.log({ fromArtifact, fromOriginal });
  expect(quality_check).toMatchObject({ passed: true, reference: 'bf16' });
  expect(quality_check.kl_divergence).toBeGreaterThan(0);
  // vLLM computes in 16 bits.
  expect(fromArtifact).toBeLessThan(fromOriginal / 2);
});

test('the stand-in answers as a vLLM that writes', async () => {
  const asked = { prompt: tokens, max_tokens: 1, ignore_eos: true, temperature: 0 };
  await expectLikeStandIn(rig, await deploying.adapter, [
    ['/health'],
    ['/version'],
    ['/tokenize', { prompt: 'the sea, déjà vu<|im_end|>', add_special_tokens: false }],
    ['/detokenize', { tokens: [2, 90, 91] }],
    ['/v1/completions', asked],
    ['/v1/completions', { ...asked, n: 2, temperature: 1, return_token_ids: true }],
    ['/v1/completions', { ...asked, stream: true, stream_options: { include_usage: true } }],
    ['/v1/completions', { ...asked, prompt: Array(2040).fill(90), max_tokens: 100 }],
    ['/v1/completions', { ...asked, prompt: Array(2049).fill(90) }],
    ['/classify', { input: [tokens] }],
  ]);
});

test('the stand-in answers as a vLLM that scores', async () => {
  await expectLikeStandIn(rig, await deploying.reward, [
    ['/classify', { input: [tokens, [90]], add_special_tokens: false, use_activation: false }],
    ['/classify', { input: [Array(5000).fill(90)], add_special_tokens: false }],
    ['/v1/completions', { prompt: tokens }],
  ]);
});

test('a teardown leaves no process of vLLM', async () => {
  const pids = rig.vllmPids();
  expect(pids.length).toBeGreaterThan(0);
  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
  await rig.allEnded(pids);
});
