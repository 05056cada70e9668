import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { gguf, GGMLQuantizationType } from '@huggingface/gguf';
import { beforeAll, expect, test } from 'vitest';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import type { Quantization } from '../../domain/artifact/quantization.js';
import { toFloats } from '../../domain/checkpoint/floats.js';
import { FLOAT_BYTES, type FloatType } from '../../domain/checkpoint/safetensors.js';
import { convertStandalone } from '../../jobs/convert/standalone.js';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { editHeader, makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { ensurePeft } from '../support/peft.js';
import { readTensors } from '../support/safetensors.js';
import { convertFolder, disk, OFFLINE, scratchFolder, UNQUANTIZED } from './harness.js';

const scratch = scratchFolder();
const python = await ensurePeft();

const BASES = {
  llama: { shards: 2, hidden: 128 },
  tied: { tied: true },
  qwen: { architecture: 'qwen2', dtype: 'F16' },
  gpt2: { architecture: 'gpt2' },
  bert: { architecture: 'bert' },
  granite: { tokenizer: 'sentencepiece' },
  gemma2: { architecture: 'gemma2' },
  gemma3: { architecture: 'gemma3' },
  phi3: { architecture: 'phi3' },
  mixtral: { architecture: 'mixtral', experts: 3, layers: 3 },
  // A layer's gate and up matrices are square together, so a transposed LoRA would fit.
  qwen3moe: { architecture: 'qwen3moe', experts: 11, intermediate: 32 },
} satisfies Record<string, TinyOptions>;

interface Case {
  base: keyof typeof BASES | 'vision';
  lora: object;
  labels?: number;
  special_tokens?: object;
  template?: string;
  dtype?: string;
  saving?: object;
  /** With a LoRA for each expert, as under transformers 4. */
  older?: true;
  /** merge_and_unload writes a change into both tied matrices, so the oracle unties them first. */
  peftErrs?: true;
}

const all = { target_modules: 'all-linear' };
const on = (...target_modules: string[]) => ({ target_modules });
const saving = (...modules_to_save: string[]) => ({ modules_to_save });
const grown = { special_tokens: { pad_token: '<pad>', extra_special_tokens: ['<tool>'] } };
const scores = { task_type: 'SEQ_CLS' };
/** Stands for the ids that `grown` adds. */
const NEW_TOKENS = [-1, -2];

const CASES = {
  plain: { base: 'llama', lora: { ...all, task_type: 'CAUSAL_LM', r: 16, lora_alpha: 32, lora_dropout: 0.1 } },
  rsLoRA: { base: 'llama', lora: { ...all, r: 5, use_rslora: true, fan_in_fan_out: true } },
  DoRA: { base: 'qwen', lora: { ...on('q_proj', 'down_proj', 'embed_tokens', 'lm_head'), use_dora: true } },
  patterns: {
    base: 'llama',
    lora: {
      ...all,
      rank_pattern: { 'layers.1.*proj': 3, v_proj: 2, proj: 1 },
      alpha_pattern: { '^model.layers.0.mlp.up_proj': 40, '(?P<which>q|k)_proj\\Z': 3, '^up_proj': 99 },
    },
  },
  'some layers': {
    base: 'llama',
    lora: {
      ...on('q_proj', 'v_proj'),
      layers_to_transform: [1],
      layers_pattern: 'layers',
      exclude_modules: ['v_proj'],
    },
  },
  'a pattern of targets': { base: 'gpt2', lora: { target_modules: '^(?!.*mlp)transformer\\..*c_proj' } },
  Conv1D: { base: 'gpt2', lora: { ...all, bias: 'lora_only' } },
  'DoRA on Conv1D': { base: 'gpt2', lora: { ...on('c_attn', 'c_proj', 'wpe'), use_dora: true } },
  'all biases': { base: 'gpt2', lora: { ...on('c_fc'), ...saving('ln_f'), bias: 'all' } },
  lora_bias: { base: 'qwen', lora: { ...on('q_proj', 'v_proj'), lora_bias: true, lora_alpha: 20, bias: 'all' } },
  'BF16 tensors': { base: 'llama', lora: { ...all, ...saving('norm') }, dtype: 'bfloat16' },
  'F16 tensors': { base: 'llama', lora: { ...all, use_dora: true }, dtype: 'float16' },
  'another init': { base: 'llama', lora: { ...on('o_proj'), init_lora_weights: 'orthogonal' } },
  'its own template': { base: 'llama', lora: all, template: '{{ messages[0].content }}!' },
  'saved modules': { base: 'llama', lora: { ...all, ...saving('embed_tokens', 'lm_head', 'layers.0.mlp') }, ...grown },
  'a resized vocabulary': { base: 'llama', lora: all, ...grown },
  'a resized vocabulary under a LoRA': { base: 'llama', lora: on('embed_tokens', 'lm_head'), ...grown },
  'trainable tokens': {
    base: 'llama',
    lora: { ...all, trainable_token_indices: { embed_tokens: [9, 4], lm_head: [5] } },
  },
  'tied: resized': { base: 'tied', lora: all, ...grown },
  'tied: trainable tokens': { base: 'tied', lora: { ...all, trainable_token_indices: [7, ...NEW_TOKENS] }, ...grown },
  'tied: only the new tokens saved': {
    base: 'tied',
    lora: { ...all, trainable_token_indices: NEW_TOKENS },
    saving: { save_embedding_layers: false },
    ...grown,
  },
  'tied: other tokens for the head': {
    base: 'tied',
    lora: { ...all, trainable_token_indices: { embed_tokens: [9, 4], lm_head: [5] } },
    peftErrs: true,
  },
  'tied: a LoRA on the embedding': { base: 'tied', lora: on('embed_tokens'), peftErrs: true, ...grown },
  'tied: a LoRA on the head': { base: 'tied', lora: on('lm_head'), peftErrs: true },
  'tied: a LoRA on both': { base: 'gpt2', lora: on('wte', 'lm_head'), peftErrs: true },
  'tied: one LoRA for both': {
    base: 'tied',
    lora: { ...on('embed_tokens'), ensure_weight_tying: true },
    peftErrs: true,
  },
  'tied: the embedding saved': { base: 'tied', lora: { ...all, ...saving('embed_tokens') }, ...grown },
  'tied: the head saved': { base: 'tied', lora: { ...all, ...saving('lm_head') } },
  'tied: the head saved, a LoRA on the embedding': {
    base: 'tied',
    lora: { ...on('embed_tokens'), ...saving('lm_head') },
  },
  'tied: both saved': { base: 'tied', lora: { ...all, ...saving('embed_tokens', 'lm_head') } },
  'tied: one saved for both': {
    base: 'tied',
    lora: { ...all, ...saving('lm_head'), ensure_weight_tying: true },
    ...grown,
  },
  'a reward model': { base: 'llama', lora: { ...all, ...scores }, labels: 1, ...grown },
  'a classifier without a task type': { base: 'gpt2', lora: { ...all, ...saving('score') }, labels: 2, ...grown },
  'a BERT classifier': { base: 'bert', lora: { ...on('query', 'dense'), ...scores, bias: 'all' }, labels: 3 },
  'Gemma 2': { base: 'gemma2', lora: { ...all, ...saving('norm', 'post_feedforward_layernorm') } },
  'Gemma 3': { base: 'gemma3', lora: { ...all, ...saving('q_norm', 'lm_head'), use_dora: true } },
  "Gemma 3's embedding": { base: 'gemma3', lora: on('embed_tokens'), peftErrs: true },
  'a Gemma 3 reward model': { base: 'gemma3', lora: { ...all, ...scores }, labels: 1, ...grown },
  'Gemma 3 with vision': { base: 'vision', lora: { ...all, ...saving('lm_head') } },
  'Phi-3': { base: 'phi3', lora: all },
  "Mixtral's attention": { base: 'mixtral', lora: { ...on('q_proj', 'v_proj'), ...saving('gate') } },
  "Mixtral's fused experts": { base: 'mixtral', lora: { ...all, r: 3 } },
  "Mixtral's experts one by one": { base: 'mixtral', lora: on('q_proj', 'gate', 'w1', 'w2', 'w3'), older: true },
  "Qwen3-MoE's fused experts": { base: 'qwen3moe', lora: { ...all, use_rslora: true }, dtype: 'bfloat16' },
  'one parameter of fused experts': {
    base: 'qwen3moe',
    lora: { ...on(), target_parameters: ['1.mlp.experts.gate_up_proj', 'o_proj.weight'], alpha_pattern: { weight: 3 } },
  },
  "Qwen3-MoE's experts one by one": { base: 'qwen3moe', lora: on('gate_proj', 'up_proj', 'down_proj'), older: true },
  granite: { base: 'granite', lora: { ...all, ...saving('lm_head') } },
} satisfies Record<string, Case>;
type Name = keyof typeof CASES;

const NAMES = Object.keys(CASES) as Name[];
const bases: Record<string, string> = { vision: join(scratch, 'vision') };
const adapterOf = (name: Name) => join(scratch, `adapter-${NAMES.indexOf(name)}`);
const mergedOf = (name: Name) => join(scratch, `merged-${NAMES.indexOf(name)}`);
const jsonIn = (folder: string, file: string) => JSON.parse(fs.readFileSync(join(folder, file), 'utf8'));
/** A few roundings of an F32 near 1. The adapters move weights by a thousand times as much. */
const ROUNDING = 2e-6;
let peftAgrees: boolean[];

beforeAll(async () => {
  for (const [name, options] of Object.entries(BASES)) bases[name] = await makeCheckpoint(scratch, options);
  await patchJson(bases.granite!, 'config.json', { architectures: ['GraniteForCausalLM'], model_type: 'granite' });
  for (const name of ['gemma2', 'gemma3', 'phi3']) await patchJson(bases[name]!, 'config.json', { pad_token_id: 0 });
  // As in the published gpt2.
  await editHeader(bases.gpt2!, (header) => {
    for (const name of Object.keys(header).filter((each) => each.startsWith('transformer.'))) {
      header[name.replace('transformer.', '')] = header[name];
      delete header[name];
    }
  });
  const size = jsonIn(bases.tied!, 'config.json').vocab_size;
  const cases = NAMES.map((name) => {
    const base = bases[CASES[name].base]!;
    const lora = JSON.parse(JSON.stringify(CASES[name].lora), (_, it) =>
      NEW_TOKENS.includes(it) ? size - it - 1 : it,
    );
    return { ...CASES[name], base, lora, adapter: adapterOf(name), merged: mergedOf(name) };
  });
  const oracle = fileURLToPath(new URL('oracles/adapters.py', import.meta.url));
  const env = { HOME: scratch, HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_TELEMETRY: '1' };
  const args = ['-I', oracle, JSON.stringify(cases), bases.gemma3!, bases.vision!];
  peftAgrees = JSON.parse((await promisify(execFile)(python, args, { env })).stdout);
});

type Tensors = Record<string, { shape: unknown; values: Float32Array }>;

async function readGguf(path: string) {
  const { metadata, tensorInfos, tensorDataOffset } = await gguf(path, { allowLocalFile: true });
  const file = fs.readFileSync(path);
  const tensors: Tensors = {};
  for (const { name, dtype, shape, offset } of tensorInfos) {
    const type = GGMLQuantizationType[dtype] as FloatType;
    const start = Number(tensorDataOffset + offset);
    const length = Number(shape.reduce((product, size) => product * size)) * FLOAT_BYTES[type];
    tensors[name] = { shape: shape.join(), values: toFloats(file.subarray(start, start + length), type) };
  }
  return { metadata, tensors };
}

/** The largest difference, relative for weights over `floor`. Both must have the same tensors. */
function distance(ours: Tensors, theirs: Tensors, floor = 1) {
  const shapes = (tensors: Tensors) => Object.entries(tensors).map(([name, { shape }]) => `${name} ${String(shape)}`);
  expect(shapes(ours).sort()).toEqual(shapes(theirs).sort());
  let largest = 0;
  for (const [name, { values }] of Object.entries(theirs)) {
    const found = ours[name]!.values;
    values.forEach((it, i) => (largest = Math.max(largest, Math.abs(it - found[i]!) / Math.max(floor, Math.abs(it)))));
  }
  return largest;
}

/** With a classifier's head among the tensors. */
async function unquantized(folder: string) {
  const file = await convertFolder(folder, UNQUANTIZED);
  const read = await readGguf(file);
  const { layers = [] } = fs.existsSync(join(dirname(file), 'head.json')) ? jsonIn(dirname(file), 'head.json') : {};
  for (const [index, { weight, bias, outputs }] of layers.entries()) {
    const bytes = Buffer.concat([weight, bias ?? ''].map((text) => Buffer.from(text, 'base64')));
    read.tensors[`head.${index}`] = { shape: outputs, values: toFloats(bytes, 'F32') };
  }
  return read;
}

async function convert(model: string, quantization: Quantization) {
  const out = `${model}-${quantization}`;
  await convertStandalone({ model, out, quantization, env: process.env, onLine: () => {} });
  return out;
}

test.for(NAMES.filter((name) => name !== 'granite'))('%s converts as the model that PEFT merged', async (name) => {
  expect(peftAgrees[NAMES.indexOf(name)]).toBe(!('peftErrs' in CASES[name]));
  const folders = [adapterOf(name), mergedOf(name)];
  const [ours, theirs] = await Promise.all(folders.map(unquantized));
  expect(distance(ours!.tensors, theirs!.tensors)).toBeLessThan(ROUNDING);
  expect(ours!.metadata).toEqual(theirs!.metadata);
  const [facts, expected] = await Promise.all(folders.map((folder) => inspectSource(disk(folder), 'q8_0', OFFLINE)));
  expect(facts!.model).toEqual(expected!.model);
});

test.for([
  ['rsLoRA', { use_rslora: false }],
  ['patterns', { alpha_pattern: {} }],
  ['plain', { lora_alpha: 32.5 }],
] as const)('the comparison notices %s with %j', async ([name, patch]) => {
  const changed = `${adapterOf(name)}-changed`;
  fs.cpSync(adapterOf(name), changed, { recursive: true });
  await patchJson(changed, 'adapter_config.json', patch);
  const [ours, theirs] = await Promise.all([changed, mergedOf(name)].map(unquantized));
  expect(distance(ours!.tensors, theirs!.tensors)).toBeGreaterThan(100 * ROUNDING);
});

test("an adapter of Gemma 3's text model fits the one with vision, as does the text model's config", async () => {
  const moved = `${adapterOf('Gemma 3')}-moved`;
  fs.cpSync(adapterOf('Gemma 3'), moved, { recursive: true });
  fs.cpSync(join(bases.gemma3!, 'config.json'), join(moved, 'config.json'));
  await patchJson(moved, 'config.json', { max_position_embeddings: 4096 });
  await patchJson(moved, 'adapter_config.json', { base_model_name_or_path: bases.vision });
  const [ours, theirs] = await Promise.all([moved, mergedOf('Gemma 3')].map(unquantized));
  expect(distance(ours!.tensors, theirs!.tensors)).toBeLessThan(ROUNDING);
  expect(ours!.metadata).toMatchObject({ 'gemma3.context_length': 4096 });
});

test("llama.cpp's converter is given the merged weights", async () => {
  const { converter, scratch_bytes } = await inspectSource(disk(adapterOf('granite')), 'f16', OFFLINE);
  expect(converter).toBe('llama.cpp');
  // Both the staged weights and the unquantized GGUF are about as large as the F32 checkpoint.
  expect(scratch_bytes).toBeGreaterThan(1.8 * fs.statSync(join(mergedOf('granite'), 'model.safetensors')).size);
  const ours = await readGguf(join(await convert(adapterOf('granite'), 'f16'), 'model.gguf'));
  // Granite has Llama's tensors.
  await patchJson(mergedOf('granite'), 'config.json', { architectures: ['LlamaForCausalLM'], model_type: 'llama' });
  expect(distance(ours.tensors, (await unquantized(mergedOf('granite'))).tensors, 2 ** -6)).toBeLessThan(2 ** -10.9);
});

test.for([
  ['saved modules', 'BF16', 2 ** -8, {}],
  ['tied: a LoRA on the embedding', 'BF16', 2 ** -8, { tie_word_embeddings: false }],
  ['DoRA', 'F16', 2 ** -11, {}],
  ['a reward model', 'BF16', 2 ** -8, { architectures: ['LlamaForSequenceClassification'], num_labels: 1 }],
] as const)("%s is rounded once, to the base's %s, for vLLM", async ([name, type, halfStep, settings]) => {
  const out = await convert(adapterOf(name), 'none');
  const ours = readTensors(join(out, 'model.safetensors'));
  expect(new Set(Object.values(ours).map(({ dtype }) => dtype))).toEqual(new Set([type]));
  expect(distance(ours, readTensors(join(mergedOf(name), 'model.safetensors')), 2 ** -4)).toBeLessThan(1.02 * halfStep);
  const { vocab_size, pad_token_id } = jsonIn(mergedOf(name), 'config.json');
  expect(jsonIn(out, 'config.json')).toMatchObject({ ...settings, vocab_size, ...(pad_token_id && { pad_token_id }) });
});
