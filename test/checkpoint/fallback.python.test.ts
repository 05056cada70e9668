/** @module-tag extended */
import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { gguf } from '@huggingface/gguf';
import { expect, onTestFinished, test } from 'vitest';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { cacheOf } from '../../adapters/tools/cache.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { FALLBACK_CLASSES } from '../../domain/checkpoint/fallback/classes.js';
import type { Quantization } from '../../domain/artifact/quantization.js';
import { disk, OFFLINE, scratchFolder, serve, startJob } from './harness.js';
import { makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { Rig } from '../support/rig.js';

const scratch = scratchFolder();
const { python, convert_script } = await ensureTools(['python-converter'], { onLine: console.log });
const runPython = (...args: string[]) =>
  promisify(execFile)(python, ['-I', ...args], { env: { HOME: scratch, HF_HUB_OFFLINE: '1' } });

async function convert(folder: string, quantization: Quantization) {
  const inspection = await inspectSource(disk(folder), quantization, OFFLINE);
  const [store, TMPDIR] = ['store-', 'tmp-'].map((name) => fs.mkdtempSync(join(scratch, name))) as [string, string];
  const env = { TMPDIR, PATH: process.env.PATH, SLIPWAY_CACHE: cacheOf() };
  const ended = await startJob(inspection, store, env).ended;
  expect(fs.readdirSync(TMPDIR)).toEqual([]);
  return { ...ended, inspection, store, file: join(store, inspection.artifact, 'model.gguf') };
}

/** Granite is a Llama with four multipliers, and Slipway has no table for it. */
async function granite(options = {}) {
  const folder = await makeCheckpoint(scratch, { tokenizer: 'sentencepiece', ...options });
  await patchJson(folder, 'config.json', { architectures: ['GraniteForCausalLM'], model_type: 'granite' });
  return folder;
}

test("the list of classes is the script's, without those that cannot chat", async () => {
  const { stderr } = await runPython(convert_script, '--print-supported-models');
  const registered = stderr.split('MMPROJ')[0]!.match(/(?<=- )\S+/g)!;
  const cannotChat =
    /[Bb]ert|BERT|T5|Tokenizer|Dream|LLaDA|RND1|^(Bloom|Gemma3Text|Jina\w+|Lfm2|Llama\w*|Qwen(2|3|2VL))Model$/;
  const expected = registered.filter((name) => !cannotChat.test(name));
  expect([...FALLBACK_CLASSES].sort()).toEqual(expected.sort());
});

// The script by itself drops Phi-3's longrope under transformers 5, and never writes Gemma's rope_theta.
const factors = (step: number) => Array.from({ length: 8 }, (_, pair) => 1 + step * pair);
const tokens = Array.from({ length: 400 }, (_, at) => 3 + ((at * 37) % 250));
const MODELS = {
  phi3: {
    num_key_value_heads: 2,
    max_position_embeddings: 512,
    original_max_position_embeddings: 128,
    rope_parameters: { rope_type: 'longrope', rope_theta: 700, short_factor: factors(0.1), long_factor: factors(0.8) },
  },
  gemma: { num_key_value_heads: 1, head_dim: 16, rope_parameters: { rope_type: 'default', rope_theta: 700 } },
};

test("reads a Phi with a byte-level tokenizer, such as Phi-4's, as one", async () => {
  const folder = await makeCheckpoint(scratch);
  await patchJson(folder, 'tokenizer.json', ({ pre_tokenizer }) => ({
    pre_tokenizer: { ...pre_tokenizer, add_prefix_space: true },
  }));
  const maker = fileURLToPath(new URL('oracles/fallback.py', import.meta.url));
  await runPython(maker, JSON.stringify({ folder, type: 'phi3', settings: {}, tokens: [3] }));
  // The script knows a byte-level vocabulary only by its hash, so it gets no further with this one.
  expect((await convert(folder, 'f16')).last).toMatchObject({ message: expect.stringMatching(/splits text/) });
});

test.for(Object.entries(MODELS))('%s, as transformers 5 saves it, has its logits', async ([type, settings]) => {
  const folder = await makeCheckpoint(scratch, { tokenizer: 'sentencepiece' });
  // With a tokenizer that it knows, Slipway would convert Phi itself.
  await patchJson(folder, 'tokenizer.json', { pre_tokenizer: { type: 'Digits' } });
  const maker = fileURLToPath(new URL('oracles/fallback.py', import.meta.url));
  const expected = JSON.parse((await runPython(maker, JSON.stringify({ folder, type, settings, tokens }))).stdout);
  expect(JSON.parse(fs.readFileSync(join(folder, 'config.json'), 'utf8'))).not.toHaveProperty('rope_theta');

  const { last, file, inspection } = await convert(folder, 'f16');
  expect([inspection.converter, last]).toEqual(['llama.cpp', { type: 'done' }]);
  expect(fs.statSync(file).size / inspection.artifact_bytes).toBeCloseTo(1, 0.7);
  expect((await gguf(file, { allowLocalFile: true })).metadata).toMatchObject({ [`${type}.rope.freq_base`]: 700 });

  const post = await serve(file);
  // A grammar keeps the reply valid UTF-8. The probabilities are from before it.
  const reply = await post('/completion', { prompt: tokens, n_predict: 1, n_probs: 50, grammar: 'root ::= "a"' });
  const top: { id: number; logprob: number }[] = reply.completion_probabilities[0].top_logprobs;
  expect(top).toHaveLength(50);
  expect(Math.max(...top.map(({ id, logprob }) => Math.abs(logprob - expected[id])))).toBeLessThan(0.03);
});

test("a tokenizer's own code is not run, though the script asks for that", async () => {
  const folder = await makeCheckpoint(scratch);
  const ran = join(scratch, 'ran');
  fs.writeFileSync(join(folder, 'mine.py'), `open(${JSON.stringify(ran)}, "w")`);
  await patchJson(folder, 'config.json', {
    architectures: ['HunYuanDenseV1ForCausalLM'],
    model_type: 'hunyuan_v1_dense',
  });
  fs.renameSync(join(folder, 'tokenizer.json'), join(folder, 'vocab.json'));
  await patchJson(folder, 'tokenizer_config.json', {
    tokenizer_class: 'Mine',
    auto_map: { AutoTokenizer: ['mine.Mine', null] },
  });
  const { last } = await convert(folder, 'q8_0');
  expect(last).toMatchObject({ message: expect.stringMatching(/needs the repo's own code/), retryable: false });
  expect(fs.existsSync(ran)).toBe(false);
});

test('a failure is told in words, and leaves nothing in the store', async () => {
  const { last, lines, store } = await convert(await granite({ tokenizer: 'gpt2' }), 'q8_0');
  expect(last).toMatchObject({ message: expect.stringMatching(/stopped: it does not know how this tokenizer\.json/) });
  expect(JSON.stringify(lines)).not.toMatch(/Traceback/);
  expect(fs.readdirSync(store)).toEqual([]);
});

test('an unknown vocabulary with no tokenizer.json is blamed on the files that it has', async () => {
  const folder = await makeCheckpoint(scratch);
  const { vocab, merges } = JSON.parse(fs.readFileSync(join(folder, 'tokenizer.json'), 'utf8')).model;
  fs.rmSync(join(folder, 'tokenizer.json'));
  fs.writeFileSync(join(folder, 'vocab.json'), JSON.stringify(vocab));
  fs.writeFileSync(join(folder, 'merges.txt'), ['#version: 0.2', ...merges].join('\n'));
  await patchJson(folder, 'tokenizer_config.json', { tokenizer_class: 'GPT2Tokenizer' });
  const { last } = await convert(folder, 'q8_0');
  expect(last).toMatchObject({ message: expect.stringMatching(/vocab\.json and merges\.txt\. Load.*save_pretrained/) });
});

test('a NaN is named by its tensor, even with nothing to quantize', async () => {
  const folder = await granite();
  const weights = fs.readFileSync(join(folder, 'model.safetensors'));
  const start = 8 + Number(weights.readBigUInt64LE());
  const [offset] = JSON.parse(weights.toString('utf8', 8, start))['model.layers.1.mlp.up_proj.weight'].data_offsets;
  weights.writeUInt16LE(0x7fc0, start + offset);
  fs.writeFileSync(join(folder, 'model.safetensors'), weights);
  const { last } = await convert(folder, 'bf16');
  expect(last).toMatchObject({ message: expect.stringMatching(/blk\.1\.ffn_up\.weight has a NaN/), retryable: false });
});

test('a sharded repo that ships its code goes from the Hub to a checked model that answers', async () => {
  const rig = new Rig();
  onTestFinished(() => rig.close());
  await rig.open({ quality_check: { tokens: 128, min_top_token_agreement: 0.5 } });
  const folder = await granite({ shards: 2 });
  await patchJson(folder, 'config.json', { auto_map: { AutoModelForCausalLM: 'modeling.GraniteForCausalLM' } });
  for (const file of ['modeling.py', 'training_args.bin']) fs.writeFileSync(join(folder, file), 'not to be read');
  rig.hub.addRepo('acme/granite', folder);

  const id = await rig.deploy({ model_repo: 'acme/granite' });
  expect(await rig.lines(id, /own code is not run/)).not.toEqual([]);
  expect(await rig.api.get(id)).toMatchObject({
    tokenizer_check: { passed: true },
    quality_check: { passed: true },
  });
  expect(rig.hub.requests.filter(({ file }) => /\.(py|bin)$/.test(file ?? ''))).toEqual([]);
});
