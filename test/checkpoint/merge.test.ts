import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openSource } from '../../adapters/source/open.js';
import { readSmallFile, withReader } from '../../adapters/source/reading.js';
import type { Source } from '../../adapters/source/source.js';
import { createStore } from '../../adapters/store/index.js';
import { mergedSource, type MergedType } from '../../application/checkpoint/adapter/merged-source.js';
import { inspectSource, withModel } from '../../application/checkpoint/inspect.js';
import { toFloats } from '../../domain/checkpoint/floats.js';
import { parseHeader, type FloatType } from '../../domain/checkpoint/safetensors.js';
import { convertModel } from '../../jobs/convert/convert.js';
import { randomTensors } from '../../jobs/tiny-checkpoint/random.js';
import { writeSafetensors, type TinyDtype, type TinyTensor } from '../../jobs/tiny-checkpoint/safetensors.js';
import { editHeader, makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { readTensors } from '../support/safetensors.js';
import { disk, hubForTest, OFFLINE, scratchFolder, sha256 } from './harness.js';

const scratch = scratchFolder();
const base = await makeCheckpoint(scratch);
const tiedBase = await makeCheckpoint(scratch, { tied: true });
const jsonIn = (folder: string, file: string) => JSON.parse(fs.readFileSync(join(folder, file), 'utf8'));
const VOCABULARY: number = jsonIn(base, 'config.json').vocab_size;
const WEIGHTS = 'adapter_model.safetensors';
const SHARD = "the base's model.safetensors";

type Shapes = Record<string, number[] | undefined>;
const q = (layer: number) => `model.layers.${layer}.self_attn.q_proj`;
const lora = (module: string, name = ''): Shapes => ({
  [`${module}.lora_A${name}.weight`]: [2, 64],
  [`${module}.lora_B${name}.weight`]: [64, 2],
});
const USUAL = { ...lora(q(0)), ...lora(q(1)) };

function tensorsOf(shapes: Shapes, adjust?: (values: Float32Array) => void) {
  const random = randomTensors(1);
  return Object.entries(shapes).flatMap(([name, shape]) => (shape ? random(name, shape, 0, 0.5, adjust) : []));
}

async function makeAdapter(config: object = {}, tensors = tensorsOf(USUAL), on = base) {
  const folder = fs.mkdtempSync(join(scratch, 'adapter-'));
  const usual = { peft_type: 'LORA', base_model_name_or_path: on, r: 2, lora_alpha: 4, target_modules: ['q_proj'] };
  fs.writeFileSync(join(folder, 'adapter_config.json'), JSON.stringify({ ...usual, ...config }));
  const named = tensors.map((tensor) => ({ ...tensor, name: `base_model.model.${tensor.name}` }));
  await writeSafetensors(join(folder, WEIGHTS), named, 'F32');
  return folder;
}

/** Only these tensors, which no recipe would take. */
async function makeBase(tensors: TinyTensor[], dtype: TinyDtype, config: object = {}) {
  const folder = fs.mkdtempSync(join(scratch, 'base-'));
  const usual = { architectures: ['LlamaForCausalLM'], tie_word_embeddings: false };
  fs.writeFileSync(join(folder, 'config.json'), JSON.stringify({ ...usual, ...config }));
  await writeSafetensors(join(folder, 'model.safetensors'), tensors, dtype);
  return folder;
}

async function open(folder: string, type: MergedType = 'F32', from?: Source) {
  const config = jsonIn(folder, 'adapter_config.json');
  const adapter = await openSource(disk(folder), OFFLINE);
  const source = from ?? (await openSource(disk(config.base_model_name_or_path), OFFLINE));
  const merged = await mergedSource({ adapter, config, base: source, type });
  onTestFinished(() => merged.close());
  return merged;
}

async function valuesIn(source: Source) {
  const file = (await readSmallFile(source, SHARD))!;
  return parseHeader(SHARD, file, file.length).map(({ dtype, start, end }) =>
    toFloats(file.subarray(start, end), dtype as FloatType),
  );
}

const inspect = (folder: string) => inspectSource(disk(folder), 'q8_0', OFFLINE);

function convert(
  folder: string,
  root = fs.mkdtempSync(join(scratch, 'store-')),
  store = createStore(root),
  lines: object[] = [],
) {
  const destination = { store, ggmlLibrary: () => Promise.resolve(''), onLine: (line: object) => lines.push(line) };
  return withModel({ ref: disk(folder) }, 'none', OFFLINE, async (model) => {
    const { artifact, file } = await convertModel(model, destination);
    return fs.readFileSync(join(root, artifact, file));
  });
}

describe('the arithmetic', () => {
  // Neither a tile nor a block divides these. The first has several blocks, and the others several windows.
  test.for([
    { kind: 'linear', rows: 1301, columns: 1031, rank: 5, dora: true },
    { kind: 'linear', rows: 9001, columns: 3, rank: 130, dora: false },
    { kind: 'embedding', rows: 9001, columns: 13, rank: 130, dora: true },
  ])('is right for a large $kind of rank $rank, from any position', async ({ kind, rows, columns, rank, dora }) => {
    const isLinear = kind === 'linear';
    const [inputs, outputs] = isLinear ? [columns, rows] : [rows, columns];
    const tensors = tensorsOf({
      [isLinear ? 'it.lora_A.weight' : 'it.lora_embedding_A']: [rank, inputs],
      [isLinear ? 'it.lora_B.weight' : 'it.lora_embedding_B']: [outputs, rank],
      'it.lora_magnitude_vector': dora ? [outputs] : undefined,
    });
    const on = await makeBase(tensorsOf({ 'it.weight': [rows, columns] }), 'BF16');
    const source = await open(await makeAdapter({ r: rank, use_dora: dora, target_modules: ['it'] }, tensors, on));
    const [merged] = await valuesIn(source);

    const [a, b, magnitudes] = tensors.map(({ values }) => values());
    const { values: weights } = readTensors(join(on, 'model.safetensors'))['it.weight']!;
    for (const output of [0, outputs >> 1, outputs - 2, outputs - 1]) {
      const place = (input: number) => (isLinear ? output * columns + input : input * columns + output);
      const sums = Array.from({ length: inputs }, (_, input) => {
        let product = 0;
        for (let k = 0; k < rank; k++) product += b![output * rank + k]! * a![k * inputs + input]!;
        return weights[place(input)]! + (4 / rank) * product;
      });
      const factor = magnitudes ? magnitudes[output]! / Math.hypot(...sums) : 1;
      const errors = sums.map((sum, input) => Math.abs(sum - merged![place(input)]! / factor));
      expect(Math.max(...errors)).toBeLessThan(1e-6);
    }

    const whole = Buffer.from(merged!.buffer);
    for (const length of [1, Math.floor(whole.length / 9) + 1]) {
      const end = Buffer.alloc(length);
      await withReader(source.open(SHARD), (reader) => reader.read(reader.size! - length, end));
      expect(end.equals(whole.subarray(-length))).toBe(true);
    }
  });

  const add = async (dtype: TinyDtype, weights: number[], deltas: number[]) => {
    const given = (name: string, shape: number[], list: number[]) => ({
      name,
      shape,
      values: () => Float32Array.from(list),
    });
    const on = await makeBase([given('it.weight', [1, weights.length], weights)], dtype);
    const tensors = [given('it.lora_A.weight', [1, deltas.length], deltas), given('it.lora_B.weight', [1, 1], [1])];
    const folder = await makeAdapter({ r: 1, lora_alpha: 1, target_modules: ['it'] }, tensors, on);
    return [...(await valuesIn(await open(folder, 'base')))[0]!];
  };

  test.for([
    ['BF16', 2 ** -7],
    ['F16', 2 ** -10],
  ] as const)('rounds to the nearest even %s', async ([dtype, step]) => {
    const deltas = [0.49, 0.5, 0.51, 1.5, -1.5].map((steps) => steps * step);
    expect(await add(dtype, [1, 1, 1, 1, -1], deltas)).toEqual([1, 1, 1 + step, 1 + 2 * step, -1 - 2 * step]);
  });

  test("keeps to F16's range", async () => {
    expect(await add('F16', [0, 0, 65504], [2.5 * 2 ** -24, -2.6 * 2 ** -24, 15])).toEqual([
      2 ** -23,
      -3 * 2 ** -24,
      65504,
    ]);
    await expect(add('F16', [65504], [16])).rejects.toThrow(/adapter makes a weight of "it.weight" too large.*F16/);
    // The writer makes an infinity of it, which must reach the converter's check.
    expect(await add('F16', [65536], [-1000])).toEqual([Infinity]);
  });
});

describe('a merged source', () => {
  test('reads a base on the Hub with one request, and none before its weights are wanted', async () => {
    const hub = await hubForTest();
    hub.addRepo('acme/base', base);
    const from = await openSource({ type: 'hub', repo: 'acme/base' }, { endpoint: hub.url });
    const source = await open(await makeAdapter(), 'F32', from);
    const requests = () => hub.requests.filter(({ file }) => file === 'model.safetensors').length;
    const before = requests();
    await withReader(source.open(SHARD), (reader) => reader.read(0, Buffer.alloc(100)));
    expect(requests()).toBe(before);
    await valuesIn(source);
    expect(requests()).toBe(before + 1);
  });

  test('gives the same bytes when a conversion resumes inside a matrix', async () => {
    const on = await makeCheckpoint(scratch, { layers: 1, intermediate: 40_000 });
    const up = 'model.layers.0.mlp.up_proj';
    const tensors = tensorsOf({ ...lora(up), [`${up}.lora_B.weight`]: [40_000, 2] });
    const folder = await makeAdapter({ target_modules: ['up_proj'] }, tensors, on);
    const root = fs.mkdtempSync(join(scratch, 'store-'));
    const store = createStore(root);
    const putPart = store.putPart.bind(store);
    store.putPart = (upload, number, bytes) =>
      number > 1 ? Promise.reject(new Error('lost')) : putPart(upload, number, bytes);
    await expect(convert(folder, root, store)).rejects.toThrow('lost');

    const lines: object[] = [];
    const resumed = await convert(folder, root, createStore(root), lines);
    expect(lines).toContainEqual({ type: 'log', message: 'Resuming with 1 of 2 parts already stored' });
    const { start, end } = parseHeader('', resumed, resumed.length).find(({ name }) => name.startsWith(up))!;
    expect(start < 2 ** 23 && 2 ** 23 < end).toBe(true);
    expect(resumed.equals(await convert(folder))).toBe(true);
  });

  test('counts and pins the real files of both', async () => {
    const on = await makeCheckpoint(scratch);
    const folder = await makeAdapter({}, undefined, on);
    const first = await inspect(folder);
    const files = [folder, on].flatMap((each) => fs.readdirSync(each).map((file) => fs.statSync(join(each, file))));
    expect(first.source_bytes).toBe(files.reduce((sum, { size }) => sum + size, 0));
    expect(first.source).toMatchObject({ ref: disk(folder), base: { ref: disk(on) } });

    await patchJson(on, 'tokenizer_config.json', { chat_template: 'other' });
    const second = await inspect(folder);
    expect(second.source.revision).toBe(first.source.revision);
    expect(second.source.base!.revision).not.toBe(first.source.base!.revision);
    await patchJson(folder, 'adapter_config.json', { lora_alpha: 5 });
    expect((await inspect(folder)).source.revision).not.toBe(first.source.revision);
  });

  test("takes all of the adapter's tokenizer, and nothing of the base's", async () => {
    const on = await makeCheckpoint(scratch);
    fs.writeFileSync(join(on, 'chat_template.jinja'), 'of the base');
    fs.writeFileSync(join(on, 'generation_config.json'), '"of the base"');
    const folder = await makeAdapter({}, undefined, on);
    const generation = async () => String(await readSmallFile(await open(folder), 'generation_config.json'));
    expect(await generation()).toBe('"of the base"');
    for (const each of [on, folder]) fs.writeFileSync(join(each, 'generation_config.json'), `{"of": "${each}"}`);
    expect(await generation()).toContain(folder);
    expect((await inspect(folder)).model.chat_template).toBe('of the base');
    for (const file of ['tokenizer.json', 'tokenizer_config.json']) fs.cpSync(join(on, file), join(folder, file));
    await patchJson(folder, 'tokenizer_config.json', { chat_template: 'its own' });
    expect((await inspect(folder)).model.chat_template).toBe('its own');
  });

  test('takes the config that the trainer saved, without its quantization', async () => {
    const folder = await makeAdapter();
    const trained = { max_position_embeddings: 4096, quantization_config: { load_in_4bit: true } };
    fs.writeFileSync(join(folder, 'config.json'), JSON.stringify({ ...jsonIn(base, 'config.json'), ...trained }));
    expect((await inspect(folder)).model.context_length).toBe(4096);
    const lines: object[] = [];
    await convert(folder, undefined, undefined, lines);
    expect(JSON.stringify(lines)).toMatch(/beside the adapter overrides.*max_position_embeddings/);
  });

  test("is the same with an adapter's name, a trainer's wrappers, and settings without effect", async () => {
    const wrapped = await makeCheckpoint(scratch);
    await editHeader(wrapped, (header) => {
      for (const name of Object.keys(header).filter((each) => each !== '__metadata__')) {
        header[`_orig_mod.${name}`] = header[name];
        delete header[name];
      }
    });
    const idle = { unsloth_training_method: 'qlora', auto_mapping: { unsloth_fixed: true }, newer: [], newest: null };
    const older = { enable_lora: null, merge_weights: true, loftq_config: {}, megatron_core: 'megatron.core' };
    Object.assign(idle, older, { qalora_group_size: 16, use_bdlora: null, lora_B_layout: 'rank_major' });
    const shapes = { ...lora(q(0), '.default'), ...lora(q(1).replace('.1.', '.1._checkpoint_wrapped_module.')) };
    const [plain, other] = await Promise.all([makeAdapter(), makeAdapter(idle, tensorsOf(shapes), wrapped)]);
    const saved = JSON.stringify(jsonIn(other, 'adapter_config.json'), null, 2);
    fs.writeFileSync(join(other, 'adapter_config.json'), `\ufeff${saved.replaceAll('\n', '\r\n')}`);
    expect(sha256(await convert(other))).toBe(sha256(await convert(plain)));
  });

  test("finds a language model's layers beside a vision tower that was not trained", async () => {
    const shapes = { [`language_model.${q(0)}.weight`]: [64, 64], 'vision_tower.layers.0.q_proj.weight': [64, 64] };
    const on = await makeBase(tensorsOf(shapes), 'F32');
    const tensors = tensorsOf(lora('model.language_model.layers.0.self_attn.q_proj'));
    const [text, vision] = await valuesIn(await open(await makeAdapter({}, tensors, on)));
    const before = tensorsOf(shapes).map(({ values }) => values());
    expect(text).not.toEqual(before[0]);
    expect(vision).toEqual(before[1]);

    const ofTower = tensorsOf(lora('model.vision_tower.layers.0.q_proj'));
    const both = await open(await makeAdapter({}, [...tensors, ...ofTower], on));
    expect(both.merged!.notes).toEqual([expect.stringMatching(/^Leaving out the parts for images/)]);
    const alone = await makeAdapter({ target_modules: '.*vision_tower.*q_proj' }, ofTower, on);
    await expect(open(alone)).rejects.toThrow(/changes only the parts for images/);
  });
});

describe('inspect refuses', () => {
  test.for(
    Object.entries({
      peft_type: 'IA3',
      task_type: 'TOKEN_CLS',
      init_lora_weights: 'pissa_niter_4',
      alora_invocation_tokens: [1, 2],
      layer_replication: [[0, 2]],
      lora_B_layout: 'grouped_by_expert',
      megatron_config: { num_layers: 2 },
      use_qalora: true,
      kasa_config: { beta: 1 },
      a_newer_setting: 0,
      r: 0,
      target_modules: '(?i)Q_PROJ',
      rank_pattern: { 'q_pro{,1}j': 2 },
    }),
  )('%s of %j, by name', async ([key, value]) => {
    const folder = await makeAdapter({ [key]: value });
    await expect(inspect(folder)).rejects.toThrow(new RegExp(`^Cannot use ${folder}.* ${key} `));
  });

  const tokens = 'model.embed_tokens.token_adapter.trainable_tokens_delta';
  const MISFITS: Record<string, [config: object, shapes: Shapes, says: RegExp]> = {
    'a tensor with no place': [{}, { 'v_head.summary.weight': [1, 64] }, /v_head.*no place in the base/],
    'a layer that the base lacks': [{}, lora(q(2)), /layers\.2.*no place in the base.*--base/],
    'a LoRA that is not targeted': [{ layers_to_transform: 0 }, {}, /layers\.1.*unused.*target_modules/],
    'a target without tensors': [{ target_modules: ['q_proj', 'v_proj'] }, {}, /lacks lora_A.*v_proj/],
    'a pattern without tensors': [{ target_modules: 'model\\..*[qo]_proj' }, {}, /lacks lora_A.*o_proj/],
    'half a LoRA': [{}, { [`${q(1)}.lora_B.weight`]: undefined }, /lacks lora_B of.*layers\.1/],
    'two adapters': [{}, lora(q(0), '.other'), /other.*repeats/],
    'another rank': [{ r: 4 }, {}, /\[2, 64\], but the rank.*\[4, 64\]/],
    'another width': [{}, { [`${q(0)}.lora_A.weight`]: [2, 96] }, /\[2, 96\], but the base's.*--base/],
    'DoRA without magnitudes': [{ use_dora: true }, {}, /lacks lora_magnitude_vector/],
    'magnitudes without DoRA': [{}, { [`${q(0)}.lora_magnitude_vector`]: [64] }, /unused: use_dora is off/],
    'lora_bias with no bias': [{ lora_bias: true }, { [`${q(0)}.lora_B.bias`]: [64] }, /no bias to add it to/],
    'a module that was not saved': [{ modules_to_save: ['lm_head'] }, {}, /lacks "lm_head.weight".*modules_to_save/],
    'a saved module of another shape': [{}, { 'model.norm.weight': [96] }, /\[96\], but the base's/],
    'tokens that were not saved': [{ trainable_token_indices: [3] }, {}, /lacks trainable_tokens_delta/],
    'tokens past the embedding': [{ trainable_token_indices: [9999] }, { [tokens]: [1, 64] }, /goes past the/],
    'half a resized vocabulary': [{}, { 'model.embed_tokens.weight': [VOCABULARY + 1, 64] }, /only in part/],
    'a classifier without a head': [{ task_type: 'SEQ_CLS' }, {}, /neither.*has score\.weight/],
    'the empty tensors of ZeRO-3': [{}, { [`${q(0)}.lora_A.weight`]: [0] }, /ZeRO-3/],
    'a pattern that never ends': [{ alpha_pattern: { '((.*)*)*!': 1 } }, {}, /take over 2 seconds/],
  };
  test.for(Object.entries(MISFITS))('%s', async ([, [config, shapes, says]]) => {
    await expect(inspect(await makeAdapter(config, tensorsOf({ ...USUAL, ...shapes })))).rejects.toThrow(says);
  });

  test.for<[string, (folder: string) => unknown, RegExp]>([
    ['no tensors', (at) => writeSafetensors(join(at, WEIGHTS), [], 'F32'), /ZeRO-3/],
    ['no weights', (at) => fs.rmSync(join(at, WEIGHTS)), /no adapter_model\.safetensors/],
    ['no config', (at) => fs.rmSync(join(at, 'adapter_config.json')), /but no adapter_config\.json/],
    ['a pickle', (at) => fs.renameSync(join(at, WEIGHTS), join(at, 'adapter_model.bin')), /only a pickle/],
    ['a template alone', (at) => fs.writeFileSync(join(at, 'chat_template.jinja'), 'x'), /but no tokenizer\.json/],
    ["another model's config", (at) => fs.writeFileSync(join(at, 'config.json'), '{"model_type": "x"}'), /type "x"/],
  ])('a folder with %s', async ([, damage, says]) => {
    const folder = await makeAdapter();
    await damage(folder);
    await expect(inspect(folder)).rejects.toThrow(says);
  });

  test.for([{ num_attention_heads: 8 }, { tie_word_embeddings: true }])('a stale config with %j', async (stale) => {
    const folder = await makeAdapter();
    fs.writeFileSync(join(folder, 'config.json'), JSON.stringify({ ...jsonIn(base, 'config.json'), ...stale }));
    await expect(inspect(folder)).rejects.toThrow(new RegExp(`${Object.keys(stale)[0]}.*left over`));
  });

  test.for<[object, RegExp]>([
    [{ peft_version: '0.18.1' }, /PEFT before 0\.19\.1/],
    [{ peft_version: null }, /PEFT before 0\.19\.1/],
    [{ auto_mapping: { unsloth_fixed: true } }, /Unsloth without lora_B_layout/],
    [{ r: 1 }, /\[4, 128\], but the rank.*\[2, 128\]/],
    [{ target_parameters: ['gate.weight'] }, /unused: target_parameters/],
    [{ target_parameters: ['down_proj', 'gate_up_proj'] }, /lacks lora_A.*experts\.gate_up_proj/],
  ])('fused experts with %j', async ([patch, says]) => {
    const on = await makeCheckpoint(scratch, { architecture: 'mixtral', layers: 1, experts: 2 });
    const at = 'model.layers.0.mlp.experts';
    const tensors = tensorsOf({ [`${at}.lora_A.weight`]: [4, 128], [`${at}.lora_B.weight`]: [64, 4] });
    const config = { peft_version: '0.22.0', target_modules: [], target_parameters: ['down_proj'], ...patch };
    await expect(inspect(await makeAdapter(config, tensors, on))).rejects.toThrow(says);
  });

  test("a LoRA that an older PEFT left unscaled on Gemma 3's embedding", async () => {
    const on = await makeCheckpoint(scratch, { architecture: 'gemma3' });
    const at = 'model.embed_tokens.lora_embedding';
    const tensors = tensorsOf({ [`${at}_A`]: [2, jsonIn(on, 'config.json').vocab_size], [`${at}_B`]: [64, 2] });
    const folder = await makeAdapter({ target_modules: ['embed_tokens'] }, tensors, on);
    await expect(inspect(folder)).rejects.toThrow(/without the scale.*before 0\.18/);
  });

  test('biases that were trained and not saved', async () => {
    const on = await makeCheckpoint(scratch, { architecture: 'qwen2' });
    await expect(inspect(await makeAdapter({ bias: 'lora_only' }, undefined, on))).rejects.toThrow(
      /lacks.*q_proj\.bias/,
    );
  });

  test('a head of its own where the engine has no place for one', async () => {
    const on = await makeCheckpoint(scratch, { tied: true });
    await patchJson(on, 'config.json', { architectures: ['Gemma2ForCausalLM'], model_type: 'gemma2' });
    const tensors = tensorsOf({ ...USUAL, 'lm_head.weight': [VOCABULARY, 64] });
    const folder = await makeAdapter({ modules_to_save: ['lm_head'] }, tensors, on);
    await expect(inspect(folder)).rejects.toThrow(/"gemma2".*ensure_weight_tying/);
  });

  test("a damaged base, as the base's fault", async () => {
    const on = await makeCheckpoint(scratch);
    fs.truncateSync(join(on, 'model.safetensors'), 9999);
    const folder = await makeAdapter({}, undefined, on);
    await expect(inspect(folder)).rejects.toThrow(`${on}, the base of ${folder}: model.safetensors is cut off`);
  });
});

describe('conversion refuses', () => {
  test("a NaN, and says whether it is the adapter's or the base's", async () => {
    const diverged = tensorsOf(USUAL, (values) => (values[9] = NaN));
    await expect(convert(await makeAdapter({}, diverged))).rejects.toThrow(
      /lora_A.* in adapter_model\.safetensors holds NaN/,
    );

    const on = await makeCheckpoint(scratch);
    const file = fs.readFileSync(join(on, 'model.safetensors'));
    file.writeUInt16LE(0x7fff, parseHeader('', file, file.length).find(({ name }) => name.includes(q(1)))!.start);
    fs.writeFileSync(join(on, 'model.safetensors'), file);
    await expect(convert(await makeAdapter({}, undefined, on))).rejects.toThrow(`weight" in ${SHARD} holds a NaN`);
  });

  test('two saved matrices that differ where the model has one, until the config unties them', async () => {
    const both = { 'model.embed_tokens.weight': [VOCABULARY, 64], 'lm_head.weight': [VOCABULARY, 64] };
    const folder = await makeAdapter({}, tensorsOf({ ...USUAL, ...both }), tiedBase);
    await expect(convert(folder)).rejects.toThrow(/lm_head.*differs from.*tie_word_embeddings/);
    fs.writeFileSync(join(folder, 'config.json'), '{"tie_word_embeddings": false}');
    expect((await convert(folder)).includes('lm_head.weight')).toBe(true);
  });
});
