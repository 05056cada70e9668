// Each checkpoint here is made, saved and run by transformers itself. Only the tokenizer is Slipway's.
import { cp, mkdtemp, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { gguf } from '@huggingface/gguf';
import { beforeAll, expect, test } from 'vitest';
import { ensureTools } from '../../adapters/tools/index.js';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { convertFolder, scratchFolder, UNQUANTIZED } from './harness.js';
import { makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { tensorsOf } from '../support/gguf-tensors.js';
import { askTransformers, largestDifference, type Answer, type Request } from './oracles/oracle.js';

const LIMIT = 0.005;
const scratch = scratchFolder();

const size = { hidden_size: 64, intermediate_size: 96, num_hidden_layers: 2, num_attention_heads: 4 };
const decoder = { ...size, num_key_value_heads: 2, max_position_embeddings: 2048 };
const rope = (rope_theta: number, rope_type = 'default', rest = {}) => ({
  rope_parameters: { rope_theta, rope_type, ...rest },
});
const llama3 = { factor: 8, low_freq_factor: 1, high_freq_factor: 4, original_max_position_embeddings: 256 };
const yarn = { factor: 4, original_max_position_embeddings: 512 };

interface Case {
  tiny: TinyOptions;
  config: object;
  dtype?: string;
  shard_size?: string;
  /** Saves the tensors as transformers 5 holds them: experts fused, and the text model under `model.language_model`. */
  as_in_memory?: boolean;
  /** Saves `config` as it stands here, which is how the published checkpoints of transformers 4 spell it. */
  config_as_given?: boolean;
  inputs?: string[][];
}

const WORDS = 'the ship and a sail on sea tide wind rope keel dock night'.split(' ');
const words = (count: number) =>
  Array.from({ length: count }, (_, i) => WORDS[((i * i) % 101) % WORDS.length]).join(' ');
const TEXTS = [['Hello, 42 ships!'], [words(300)], [words(1500)]];

const gemma = { ...decoder, head_dim: 32, query_pre_attn_scalar: 32, sliding_window: 100 };
const caps = { attn_logit_softcapping: 4.5, final_logit_softcapping: 3.5 };
const withVision = (text: object) => ({
  model_type: 'gemma3',
  text_config: { model_type: 'gemma3_text', ...text },
  vision_config: { ...size, num_hidden_layers: 1, image_size: 8, patch_size: 4 },
  mm_tokens_per_image: 4,
});
const gemma3At4B = withVision({
  hidden_size: 32,
  intermediate_size: 64,
  num_hidden_layers: 6,
  rope_scaling: { factor: 8, rope_type: 'linear' },
  sliding_window: 100,
});
const longRope = (pairs: number) => {
  const factors = (step: number) => Array.from({ length: pairs }, (_, pair) => 1 + step * pair);
  return { type: 'longrope', short_factor: factors(0.1), long_factor: factors(0.8) };
};
const phi = { ...decoder, pad_token_id: 0 };
const phiCode = { AutoConfig: 'configuration_phi3.Phi3Config', AutoModelForCausalLM: 'modeling_phi3.Phi3ForCausalLM' };
const qwenExperts = {
  ...decoder,
  head_dim: 32,
  moe_intermediate_size: 24,
  num_experts: 12,
  num_experts_per_tok: 3,
  norm_topk_prob: true,
};

/** These are compared with llama.cpp's converter too. */
const BY_BOTH: Record<string, Case> = {
  'Gemma 2': {
    tiny: { architecture: 'gemma2' },
    config: { ...gemma, ...caps, hidden_act: 'gelu_pytorch_tanh' },
    dtype: 'bfloat16',
    config_as_given: true,
  },
  'Gemma 2 with another scale and other windows': {
    tiny: { architecture: 'gemma2' },
    config: { ...gemma, ...rope(700), query_pre_attn_scalar: 20, layer_types: ['full_attention', 'sliding_attention'] },
  },
  'Gemma 3 1B': {
    tiny: { architecture: 'gemma3' },
    config: {
      ...gemma,
      num_hidden_layers: 3,
      sliding_window_pattern: 3,
      rope_theta: 50_000,
      rope_local_base_freq: 700,
      final_logit_softcapping: 3.5,
    },
    dtype: 'bfloat16',
    config_as_given: true,
  },
  'Gemma 3 4B, which leaves its defaults out': {
    tiny: { architecture: 'gemma3' },
    config: gemma3At4B,
    dtype: 'bfloat16',
    config_as_given: true,
    inputs: TEXTS.slice(0, 2),
  },
  'Gemma 3 with the layers of the 27B, as transformers 5 holds it': {
    tiny: { architecture: 'gemma3' },
    config: withVision({
      ...gemma3At4B.text_config,
      num_hidden_layers: 62,
      num_attention_heads: 2,
      num_key_value_heads: 1,
      head_dim: 8,
      query_pre_attn_scalar: 16,
    }),
    as_in_memory: true,
    inputs: TEXTS.slice(0, 2),
  },
  'Phi-3 mini 4k': {
    tiny: { architecture: 'phi3' },
    config: { ...phi, sliding_window: 2047, rope_scaling: null, auto_map: phiCode },
    dtype: 'bfloat16',
    config_as_given: true,
  },
  'Phi-3.5 mini within its original context': {
    tiny: { architecture: 'phi3' },
    config: {
      ...phi,
      max_position_embeddings: 65_536,
      original_max_position_embeddings: 2048,
      rope_scaling: longRope(8),
    },
  },
  'Phi-4': { tiny: { architecture: 'phi3', tokenizer: 'phi4' }, config: { ...phi, ...rope(250_000) } },
  'Phi-4 mini past its original context': {
    tiny: { architecture: 'phi3', tokenizer: 'gpt4o' },
    config: {
      ...phi,
      original_max_position_embeddings: 256,
      partial_rotary_factor: 0.75,
      rope_scaling: longRope(6),
      sliding_window: 262_144,
      tie_word_embeddings: true,
      auto_map: { ...phiCode, AutoTokenizer: 'Xenova/gpt-4o' },
    },
    dtype: 'bfloat16',
    config_as_given: true,
    inputs: TEXTS.slice(1),
  },
  Mixtral: {
    tiny: { architecture: 'mixtral' },
    config: decoder,
    dtype: 'bfloat16',
    shard_size: '150KB',
    config_as_given: true,
  },
  'Mixtral with fused experts': {
    tiny: { architecture: 'mixtral' },
    config: { ...decoder, num_local_experts: 3 },
    as_in_memory: true,
  },
  'Qwen3-MoE': {
    tiny: { architecture: 'qwen3moe' },
    config: { ...qwenExperts, rope_theta: 1e6, mlp_only_layers: [] },
    dtype: 'bfloat16',
    shard_size: '80KB',
    config_as_given: true,
  },
  'Qwen3-MoE with fused experts and YaRN': {
    tiny: { architecture: 'qwen3moe' },
    config: { ...qwenExperts, ...rope(1e6, 'yarn', yarn) },
    as_in_memory: true,
  },
};

const CHAT: Record<string, Case> = {
  'Llama 2': {
    tiny: { tokenizer: 'sentencepiece' },
    config: { ...size, max_position_embeddings: 2048 },
    dtype: 'float16',
  },
  'Llama 3.1': {
    tiny: { tokenizer: 'llama3' },
    config: { ...decoder, ...rope(500_000, 'llama3', llama3), tie_word_embeddings: true },
    dtype: 'bfloat16',
    shard_size: '60KB',
  },
  'Llama with biases and linear scaling': {
    tiny: {},
    config: { ...decoder, ...rope(10_000, 'linear', { factor: 4 }), attention_bias: true, mlp_bias: true },
  },
  'Llama with dynamic scaling': { tiny: {}, config: { ...decoder, ...rope(10_000, 'dynamic', { factor: 4 }) } },
  'Mistral Nemo': {
    tiny: { architecture: 'mistral', tokenizer: 'tekken' },
    config: { ...decoder, ...rope(1e6), head_dim: 8, sliding_window: null },
    dtype: 'bfloat16',
  },
  'Mistral with YaRN and a window': {
    tiny: { architecture: 'mistral' },
    config: { ...decoder, ...rope(10_000, 'yarn', yarn), sliding_window: 1600 },
  },
  Qwen2: {
    tiny: { architecture: 'qwen2' },
    config: { ...decoder, ...rope(1e6), tie_word_embeddings: true },
    dtype: 'bfloat16',
  },
  'Qwen2 with YaRN': { tiny: { architecture: 'qwen2' }, config: { ...decoder, ...rope(1e6, 'yarn', yarn) } },
  Qwen3: { tiny: { architecture: 'qwen3' }, config: { ...decoder, ...rope(1e6), head_dim: 32 }, dtype: 'bfloat16' },
  'GPT-2': { tiny: { architecture: 'gpt2' }, config: { n_embd: 64, n_layer: 2, n_head: 4, n_positions: 2048 } },
  ...BY_BOTH,
};
const scoring = (base: Case, num_labels: number): Case => ({ ...base, config: { ...base.config, num_labels } });
const bert: Case = { tiny: { architecture: 'bert' }, config: { ...size, max_position_embeddings: 2048 } };
const CLASSIFIERS: Record<string, Case> = {
  'Llama 3.1 reward model': scoring(CHAT['Llama 3.1']!, 1),
  'Mistral classifier': scoring(CHAT['Mistral Nemo']!, 2),
  'Qwen2 classifier': scoring(CHAT.Qwen2!, 8),
  'Qwen3 reward model': scoring(CHAT.Qwen3!, 1),
  'Gemma 2 reward model': scoring(CHAT['Gemma 2']!, 1),
  'Gemma 3 classifier': scoring(CHAT['Gemma 3 1B']!, 2),
  'Gemma 3 reward model with vision': scoring(CHAT['Gemma 3 4B, which leaves its defaults out']!, 1),
  'Phi-4 classifier': scoring(CHAT['Phi-4']!, 3),
  'Mixtral reward model': scoring(CHAT.Mixtral!, 1),
  'Qwen3-MoE reward model': scoring(CHAT['Qwen3-MoE']!, 1),
  'GPT-2 classifier': scoring(CHAT['GPT-2']!, 3),
  'BERT cross-encoder': { ...scoring(bert, 1), dtype: 'float16' },
  'BERT classifier': scoring(bert, 5),
};
const CASES = { ...CHAT, ...CLASSIFIERS };

const PAIRS = [
  ['Which ship?', words(12)],
  [words(200), words(100)],
];

const asked = new Map<string, [Request, Answer[]]>();

beforeAll(async () => {
  const { convert_script } = await ensureTools(['python-converter']);
  const requests: Request[] = [];
  for (const [name, { tiny, config, ...saving }] of Object.entries(CASES)) {
    const folder = await makeCheckpoint(scratch, tiny);
    const { model_type, vocab_size, bos_token_id, eos_token_id } = JSON.parse(
      await readFile(join(folder, 'config.json'), 'utf8'),
    );
    for (const file of ['config.json', 'model.safetensors']) await rm(join(folder, file));
    // The vocabulary is padded.
    const tokens = { vocab_size: vocab_size + 7, bos_token_id, eos_token_id };
    const inner = 'text_config' in config && { text_config: { ...tokens, ...(config.text_config as object) } };
    requests.push({
      folder,
      classifier: name in CLASSIFIERS,
      config: { model_type, ...(inner ? {} : tokens), ...config, ...inner },
      inputs: model_type === 'bert' ? [...TEXTS, ...PAIRS] : TEXTS,
      ...(name in BY_BOTH && { script: convert_script }),
      ...saving,
    });
  }
  const answers = await askTransformers(requests);
  Object.keys(CASES).forEach((name, index) => asked.set(name, [requests[index]!, answers[index]!]));
});

test.each(Object.keys(CASES))('%s computes what transformers does', async (name) => {
  expect(await largestDifference(...asked.get(name)!, UNQUANTIZED)).toBeLessThan(LIMIT);
});

test.each(Object.keys(BY_BOTH))("%s has the tensors and settings of llama.cpp's converter", async (name) => {
  const [{ folder }] = asked.get(name)!;
  const files = [await convertFolder(folder, UNQUANTIZED), `${folder}.gguf`];
  const [ours, theirs] = await Promise.all(files.map(tensorsOf));
  expect(ours).toEqual(theirs);

  const [own, others] = await Promise.all(
    files.map(async (file) => (await gguf(file, { allowLocalFile: true })).metadata),
  );
  // The script leaves Phi's window to an engine that does not apply it.
  const compared = new RegExp(
    `^(?!phi3.(context_length|attention.sliding_window))${others!['general.architecture']}\\.`,
  );
  expect(own).toMatchObject(Object.fromEntries(Object.entries(others!).filter(([key]) => compared.test(key))));
});

test.each<[string, string, object | ((json: { text_config: object }) => object)]>([
  ['Gemma 2', 'has no window', { layer_types: ['full_attention', 'full_attention'] }],
  ['Gemma 2', 'caps attention less', { attn_logit_softcapping: 50 }],
  [
    'Gemma 3 4B, which leaves its defaults out',
    'has no rope scaling',
    ({ text_config }) => ({ text_config: { ...text_config, rope_scaling: null } }),
  ],
  [
    'Phi-4 mini past its original context',
    'has the short factors',
    { rope_scaling: { ...longRope(6), long_factor: longRope(6).short_factor } },
  ],
  ['Qwen3-MoE', 'picks fewer experts', { num_experts_per_tok: 2 }],
])('the comparison notices when %s %s', async (name, _, patch) => {
  const [request, answers] = asked.get(name)!;
  const folder = await mkdtemp(join(scratch, 'broken-'));
  await cp(request.folder, folder, { recursive: true });
  await patchJson(folder, 'config.json', patch);
  expect(await largestDifference({ ...request, folder }, answers, UNQUANTIZED)).toBeGreaterThan(10 * LIMIT);
});

test("the comparison notices when Llama 3.1's rope scaling is dropped", async () => {
  const [request, answers] = asked.get('Llama 3.1')!;
  await patchJson(request.folder, 'config.json', rope(500_000));
  expect(await largestDifference(request, answers, UNQUANTIZED)).toBeGreaterThan(20 * LIMIT);
});

test("the comparison notices when a pair's second text is taken for the first segment", async () => {
  const [request, answers] = asked.get('BERT classifier')!;
  const flattened = answers.map((answer) => ({ ...answer, segments: answer.segments.map(() => 0) }));
  expect(await largestDifference(request, flattened, UNQUANTIZED)).toBeGreaterThan(20 * LIMIT);
});
