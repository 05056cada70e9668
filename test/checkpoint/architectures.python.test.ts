// Each checkpoint here is made, saved and run by transformers itself. Only the tokenizer is Slipway's.
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { scratchFolder, UNQUANTIZED } from './harness.js';
import { makeCheckpoint, patchJson } from '../support/checkpoints.js';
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
}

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
};
const scoring = (base: Case, num_labels: number): Case => ({ ...base, config: { ...base.config, num_labels } });
const bert: Case = { tiny: { architecture: 'bert' }, config: { ...size, max_position_embeddings: 2048 } };
const CLASSIFIERS: Record<string, Case> = {
  'Llama 3.1 reward model': scoring(CHAT['Llama 3.1']!, 1),
  'Mistral classifier': scoring(CHAT['Mistral Nemo']!, 2),
  'Qwen2 classifier': scoring(CHAT.Qwen2!, 8),
  'Qwen3 reward model': scoring(CHAT.Qwen3!, 1),
  'GPT-2 classifier': scoring(CHAT['GPT-2']!, 3),
  'BERT cross-encoder': { ...scoring(bert, 1), dtype: 'float16' },
  'BERT classifier': scoring(bert, 5),
};
const CASES = { ...CHAT, ...CLASSIFIERS };

const WORDS = 'the ship and a sail on sea tide wind rope keel dock night'.split(' ');
const words = (count: number) =>
  Array.from({ length: count }, (_, i) => WORDS[((i * i) % 101) % WORDS.length]).join(' ');
const TEXTS = [['Hello, 42 ships!'], [words(300)], [words(1500)]];
const PAIRS = [
  ['Which ship?', words(12)],
  [words(200), words(100)],
];

const asked = new Map<string, [Request, Answer[]]>();

beforeAll(async () => {
  const requests: Request[] = [];
  for (const [name, { tiny, config, ...saving }] of Object.entries(CASES)) {
    const folder = await makeCheckpoint(scratch, tiny);
    const { model_type, vocab_size, bos_token_id, eos_token_id } = JSON.parse(
      await readFile(join(folder, 'config.json'), 'utf8'),
    );
    for (const file of ['config.json', 'model.safetensors']) await rm(join(folder, file));
    requests.push({
      folder,
      ...saving,
      classifier: name in CLASSIFIERS,
      // The vocabulary is padded.
      config: { model_type, vocab_size: vocab_size + 7, bos_token_id, eos_token_id, ...config },
      inputs: model_type === 'bert' ? [...TEXTS, ...PAIRS] : TEXTS,
    });
  }
  const answers = await askTransformers(requests);
  Object.keys(CASES).forEach((name, index) => asked.set(name, [requests[index]!, answers[index]!]));
});

test.each(Object.keys(CASES))('%s computes what transformers does', async (name) => {
  expect(await largestDifference(...asked.get(name)!, UNQUANTIZED)).toBeLessThan(LIMIT);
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
