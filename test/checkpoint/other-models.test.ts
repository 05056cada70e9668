import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { inspectSource, withModel } from '../../application/checkpoint/inspect.js';
import { createStore } from '../../adapters/store/index.js';
import { runTool } from '../../adapters/tools/run.js';
import { MIXES } from '../../domain/checkpoint/tensor-types.js';
import { chooseGguf } from '../../domain/checkpoint/gguf-choice.js';
import type { Quantization } from '../../domain/artifact/quantization.js';
import { convertModel } from '../../jobs/convert/convert.js';
import { stage } from '../../jobs/convert/fallback/stage.js';
import { makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { convertFolder, disk, hubForTest, OFFLINE, scratchFolder, sha256, tools } from './harness.js';

const scratch = scratchFolder();
const refusal = (says: RegExp) => ({ name: 'Refusal', message: expect.stringMatching(says) });

describe('choosing a GGUF file', () => {
  const files = [
    'README.md',
    'mmproj-F16.gguf',
    'imatrix.gguf',
    'M-BF16.gguf',
    'M-Q4_K_S.gguf',
    'M.bf16.q4_k_m.gguf',
    'M-UD-Q4_K_XL.gguf',
    'M-Q4_0_4_4.gguf',
    'M-IQ4_XS.gguf',
    'M-Q6_K_L.gguf',
    'M_Q6_K.GGUF',
    'M-fp16.gguf',
    'M-Q4_0.gguf',
    'M-Q4_0-00001-of-00002.gguf',
    'M-Q8_0-00001-of-00002.gguf',
    'M-Q8_0-00002-of-00002.gguf',
  ];

  test.each([
    ['bf16', 'M-BF16.gguf'],
    ['f16', 'M-fp16.gguf'],
    ['q4_k_m', 'M.bf16.q4_k_m.gguf'],
    ['q4_0', 'M-Q4_0.gguf'],
    ['q6_k', 'M_Q6_K.GGUF'],
    ['q8_0', 'M-Q8_0-00001-of-00002.gguf'],
  ] as const)('takes %s for no other', (quantization, file) => {
    expect(chooseGguf(files, quantization)).toBe(file);
  });

  test('says what there is instead', () => {
    expect(() => chooseGguf(files, 'q5_k_m')).toThrow(
      /no q5_k_m file, only bf16, iq4_xs.*Set the quantization to bf16/,
    );
    expect(() => chooseGguf(['a-Q8_0.gguf', 'b-Q8_0.gguf'], 'q8_0')).toThrow(/several.*a-Q8_0.*b-Q8_0/);
  });

  test('takes a lone file that names no quantization, and none beside safetensors', () => {
    expect(chooseGguf(['model.gguf', 'mmproj.gguf'], 'q8_0')).toBe('model.gguf');
    expect(chooseGguf(['m-00002-of-00002.gguf', 'm-00001-of-00002.gguf'], 'q8_0')).toBe('m-00001-of-00002.gguf');
    expect(chooseGguf(['model.safetensors', 'M-Q8_0.gguf'], 'q8_0')).toBeUndefined();
  });
});

describe('a GGUF repo', async () => {
  const checkpoint = await makeCheckpoint(scratch);
  const folder = fs.mkdtempSync(join(scratch, 'gguf-'));
  fs.copyFileSync(await convertFolder(checkpoint), join(folder, 'Tiny-Q8_0.gguf'));
  fs.copyFileSync(await convertFolder(checkpoint, MIXES.q4_0), join(folder, 'Tiny-Q4_0.gguf'));
  // Its header says Q8_0 too, so that only the file's name tells the two artifacts apart.
  fs.copyFileSync(await convertFolder(await makeCheckpoint(scratch, { seed: 1 })), join(folder, 'Tiny-Q6_K.gguf'));
  fs.copyFileSync(join(checkpoint, 'config.json'), join(folder, 'config.json'));

  async function setUp() {
    const hub = await hubForTest();
    hub.addRepo('acme/tiny-GGUF', folder);
    const root = fs.mkdtempSync(join(scratch, 'store-'));
    const store = createStore(root);
    const destination = { store, ggmlLibrary: () => Promise.resolve(tools.ggml_library), onLine: () => undefined };
    const take = (quantization: Quantization) =>
      withModel(
        { ref: { type: 'hub', repo: 'acme/tiny-GGUF' } },
        quantization,
        { endpoint: hub.url },
        async (model) => {
          const { artifact, file } = await convertModel(model, destination);
          return { ...model.inspection, hash: sha256(fs.readFileSync(join(root, artifact, file))) };
        },
      );
    return { hub, store, take };
  }

  test('is copied as it is, each file under a name of its own', async () => {
    const { take } = await setUp();
    const names = new Set();
    for (const quantization of ['q8_0', 'q4_0', 'q6_k'] as const) {
      const { artifact, hash, converter, model } = await take(quantization);
      expect(hash).toBe(sha256(fs.readFileSync(join(folder, `Tiny-${quantization.toUpperCase()}.gguf`))));
      // Two layers, two heads of 16, keys and values, two bytes.
      expect([converter, model.cache_bytes_per_token]).toEqual(['none', 256]);
      names.add(artifact);
    }
    expect(names.size).toBe(3);
  });

  test("is not stored if it fails the Hub's checksum", async () => {
    const { hub, store, take } = await setUp();
    hub.wrongHashes = /Q8_0/;
    await expect(take('q8_0')).rejects.toMatchObject(refusal(/Tiny-Q8_0\.gguf does not match the SHA-256/));
    expect(await store.list()).toEqual([]);
  });

  test("is waited for while the Hub's API limits requests, and safetensors do without it", async () => {
    const { hub, take } = await setUp();
    hub.failNext(429, 1, {}, 'api');
    await expect(take('q8_0')).rejects.toMatchObject({ name: 'Outage' });
    expect((await take('q8_0')).converter).toBe('none');

    const granite = await makeCheckpoint(scratch);
    await patchJson(granite, 'config.json', { architectures: ['GraniteForCausalLM'], model_type: 'granite' });
    hub.addRepo('acme/granite', granite);
    hub.failNext(502, Infinity, {}, 'api');
    const { converter } = await inspectSource({ type: 'hub', repo: 'acme/granite' }, 'q8_0', { endpoint: hub.url });
    expect(converter).toBe('llama.cpp');
  });

  test('may be a folder', async () => {
    expect((await inspectSource(disk(folder), 'q4_0', OFFLINE)).model.quantization).toBe('q4_0');
    await expect(inspectSource(disk(folder), 'f16', OFFLINE)).rejects.toMatchObject(refusal(/only q4_0, q6_k, q8_0/));
  });
});

describe("inspecting for llama.cpp's converter", () => {
  async function other(config = {}, options = {}) {
    const folder = await makeCheckpoint(scratch, options);
    await patchJson(folder, 'config.json', { architectures: ['GraniteForCausalLM'], model_type: 'granite', ...config });
    return folder;
  }
  const inspect = (folder: string) => inspectSource(disk(folder), 'q8_0', OFFLINE);

  test('finds the facts and about the size that a table would', async () => {
    const own = await inspect(await makeCheckpoint(scratch));
    const theirs = await inspect(await other());
    expect(theirs.converter).toBe('llama.cpp');
    expect(theirs.model).toEqual({ ...own.model, end_tokens: [], architecture: 'GraniteForCausalLM' });
    expect(theirs.artifact_bytes / own.artifact_bytes).toBeCloseTo(1, 0.3);
    expect(theirs.scratch_bytes).toBeGreaterThan(2 * own.model.num_parameters + own.artifact_bytes);
  });

  test.each([
    [{ architectures: ['WalrusForCausalLM'] }, /does not know it either.*WalrusForCausalLM/],
    [{ architectures: ['T5ForConditionalGeneration'] }, /T5ForConditionalGeneration/],
    [{ auto_map: { AutoModelForCausalLM: 'modeling.BetterGranite' } }, /own code.*BetterGranite/],
    [{ rope_scaling: { rope_type: 'spiral' } }, /"spiral".*would drop/],
    [{ hidden_act: 'gelu' }, /hidden_act to "gelu".*GraniteForCausalLM with silu/],
    [{ architectures: ['Gemma3nForConditionalGeneration'], text_config: { hidden_act: 'relu' } }, /"relu".*gelu/],
    [{ architectures: ['Qwen3NextForCausalLM'], norm_topk_prob: false }, /norm_topk_prob to false/],
    [{ architectures: ['GptOssForCausalLM'], layer_types: ['full_attention', 'full_attention'] }, /layer_types/],
    [{ quantization_config: { quant_method: 'awq' } }, /already quantized/],
    [
      {
        architectures: ['LlamaForCausalLM'],
        model_type: 'llama',
        auto_map: { AutoModelForCausalLM: 'm.LlamaForCausalLM' },
      },
      /own code/,
    ],
  ])('refuses %j', async (config, says) => {
    await expect(inspect(await other(config))).rejects.toMatchObject(refusal(says));
  });

  test('refuses pickles', async () => {
    const folder = await other();
    fs.renameSync(join(folder, 'model.safetensors'), join(folder, 'pytorch_model.bin'));
    await expect(inspect(folder)).rejects.toMatchObject(refusal(/only a pickle/));
  });

  test('stages no code, whatever the index calls a shard', async () => {
    const folder = await other({ auto_map: { AutoModelForCausalLM: 'modeling.GraniteForCausalLM' } });
    fs.renameSync(join(folder, 'model.safetensors'), join(folder, 'shard.py'));
    fs.writeFileSync(join(folder, 'model.safetensors.index.json'), '{"weight_map": {"model.norm.weight": "shard.py"}}');
    for (const file of ['modeling.py', 'pytorch_model.bin']) fs.writeFileSync(join(folder, file), '');
    await withModel({ ref: disk(folder) }, 'q8_0', OFFLINE, async (model) => {
      if (model.recipe.type === 'llama.cpp') await stage(model, model.recipe.plan, `${folder}-staged`, () => undefined);
    });
    expect(fs.readdirSync(`${folder}-staged`).filter((file) => !file.endsWith('.json'))).toEqual([
      'model-00001.safetensors',
    ]);
  });

  test('gives a tool no secret', async () => {
    vi.stubEnv('HF_TOKEN', 'hf_secret').stubEnv('AWS_SECRET_ACCESS_KEY', 'secret');
    onTestFinished(() => void vi.unstubAllEnvs());
    const { lines } = await runTool('/usr/bin/env', [], { folder: scratch });
    expect(lines).toContain(`HOME=${scratch}`);
    expect(lines.join()).not.toContain('secret');
  });
});
