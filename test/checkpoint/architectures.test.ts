import { readFileSync } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Tokenizer } from '@huggingface/tokenizers';
import { describe, expect, test } from 'vitest';
import { readCheckpoint } from '../../application/checkpoint/read.js';
import { openSource } from '../../adapters/source/open.js';
import { Defect, UnknownToSlipway } from '../../domain/checkpoint/defect.js';
import { planConversion } from '../../domain/checkpoint/plan.js';
import { MIXES } from '../../domain/checkpoint/tensor-types.js';
import { textForEngine } from '../../domain/checkpoint/tokenizer/text-rules.js';
import { compileHead, scoringHead } from '../../domain/artifact/scoring-head.js';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { tinyLlama, type LlamaRelative } from '../../jobs/tiny-checkpoint/models.js';
import { writeSafetensors } from '../../jobs/tiny-checkpoint/safetensors.js';
import { editHeader, makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { HARD_TEXTS } from '../support/hard-texts.js';
import { convertFolder, disk, OFFLINE, scratchFolder, serve, UNQUANTIZED } from './harness.js';

const scratch = scratchFolder();
const readJson = (folder: string, file: string) => JSON.parse(readFileSync(join(folder, file), 'utf8'));

async function planOf(folder: string) {
  const source = await openSource(disk(folder), OFFLINE);
  return planConversion((await readCheckpoint(source)).checkpoint, MIXES.q8_0);
}

async function checkpointWith(options: TinyOptions, config: object) {
  const folder = await makeCheckpoint(scratch, options);
  await patchJson(folder, 'config.json', config);
  return folder;
}

const factsWith = async (options: TinyOptions, config = {}) =>
  (await planOf(await checkpointWith(options, config))).facts;

describe("the engine loads the model and tokenizes hard texts as the checkpoint's tokenizer does", () => {
  async function expectAgreement(folder: string, texts = HARD_TEXTS) {
    const tokenizer = new Tokenizer(readJson(folder, 'tokenizer.json'), {});
    const { text_rules } = (await planOf(folder)).facts;
    const post = await serve(await convertFolder(folder));
    for (const text of texts) {
      const { tokens } = await post('/tokenize', { content: textForEngine(text, text_rules), add_special: true });
      expect.soft(tokens, text).toEqual(tokenizer.encode(text).ids);
    }
  }

  async function useVocabulary(folder: string, type: LlamaRelative, tokens: string[], merges: string[]) {
    const json = readJson(folder, 'tokenizer.json');
    const vocab = Object.fromEntries(tokens.map((token, id) => [token, id]));
    const size = { layers: 2, hidden: 64, intermediate: 128, heads: 4, kvHeads: 2, headSize: 16, context: 2048 };
    const { tensors } = tinyLlama(
      type,
      { ...size, tied: false, labels: undefined },
      { json, tokens, words: new Set() },
      0,
    );
    await writeSafetensors(join(folder, 'model.safetensors'), tensors, 'F32');
    await patchJson(folder, 'config.json', { vocab_size: tokens.length });
    await patchJson(folder, 'tokenizer.json', { model: { ...json.model, vocab, merges } });
  }

  test.each<TinyOptions>([
    { architecture: 'mistral', labels: 1 },
    { architecture: 'qwen2' },
    { architecture: 'qwen3', labels: 3 },
    { architecture: 'gemma3' },
    { architecture: 'phi3' },
    { architecture: 'gpt2', labels: 2 },
    { architecture: 'bert' },
  ])('%j', async (options) => {
    await expectAgreement(await makeCheckpoint(scratch, options));
  });

  test.each(['llama3', 'tekken'] as const)(
    'with %s, where each word is a token, so that any other split shows',
    async (kind) => {
      const folder = await makeCheckpoint(scratch, { tokenizer: kind });
      const json = readJson(folder, 'tokenizer.json');
      // The engine's tekken does not count combining marks as letters.
      const texts = HARD_TEXTS.filter((text) => kind !== 'tekken' || !/\p{L}\p{M}/u.test(text));
      const split = new Tokenizer(json, {}).pre_tokenizer!;
      const known = Object.keys(json.model.vocab).sort((a, b) => json.model.vocab[a] - json.model.vocab[b]);
      const tokens = [...new Set([...known, ...texts.flatMap((text) => split(text))])];
      await useVocabulary(folder, 'llama', tokens, json.model.merges);
      await expectAgreement(folder, texts);
    },
  );

  test.each(['phi4', 'gpt4o'] as const)(
    'with %s, where any two characters merge, so that another split shows',
    async (kind) => {
      const folder = await makeCheckpoint(scratch, { architecture: 'phi3', tokenizer: kind });
      const json = readJson(folder, 'tokenizer.json');
      const split = new Tokenizer(json, {}).pre_tokenizer!;
      const pairs = HARD_TEXTS.flatMap((text) =>
        [...split(text).join('')].map((char, at, all) => char + (all[at + 1] ?? '')),
      );
      const added = [...new Set<string>(pairs)].filter((pair) => !(pair in json.model.vocab));
      const tokens = [
        ...Object.keys(json.model.vocab).sort((a, b) => json.model.vocab[a] - json.model.vocab[b]),
        ...added,
      ];
      const merges = [...json.model.merges, ...added.map((pair) => [...pair].join(' '))];
      await useVocabulary(folder, 'phi3', tokens, merges);
      await expectAgreement(folder);
    },
  );

  test('with a space before the first stretch of text only, as in Mistral 7B', async () => {
    const folder = await makeCheckpoint(scratch, { architecture: 'mistral' });
    const pre_tokenizer = { type: 'Metaspace', replacement: '▁', prepend_scheme: 'first', split: false };
    await patchJson(folder, 'tokenizer.json', { normalizer: null, pre_tokenizer });
    await expectAgreement(folder);
  });
});

test('the engine stops at each of six end tokens, and a seventh is refused', async () => {
  const folder = await makeCheckpoint(scratch);
  // Bytes that the model never writes become the end tokens.
  const ends = [4, 5, 6, 7, 8, 9];
  await patchJson(folder, 'tokenizer.json', ({ added_tokens, model }) => {
    const vocab = Object.entries<number>(model.vocab).map(([token, id]) => [
      ends.includes(id) ? `<end${id}>` : token,
      id,
    ]);
    const added = ends.map((id) => ({ id, content: `<end${id}>`, special: id % 2 === 0 }));
    return { added_tokens: [...added_tokens, ...added], model: { ...model, vocab: Object.fromEntries(vocab) } };
  });
  await writeFile(join(folder, 'generation_config.json'), JSON.stringify({ eos_token_id: ends.slice(0, 5) }));
  const post = await serve(await convertFolder(folder));
  const stops = [];
  for (const id of [2, ...ends]) {
    stops.push((await post('/completion', { prompt: 'the', n_predict: 2, logit_bias: [[id, 1000]] })).stop_type);
  }
  expect(stops).toEqual([...Array(6).fill('eos'), 'limit']);

  await patchJson(folder, 'generation_config.json', { eos_token_id: ends });
  await expect(planOf(folder)).rejects.toThrow(/7 end tokens/);
});

test('takes the default of several chat templates', async () => {
  const folder = await makeCheckpoint(scratch);
  const chat_template = ['tool_use', 'default'].map((name) => ({ name, template: `the ${name} one` }));
  await patchJson(folder, 'tokenizer_config.json', { chat_template });
  expect((await planOf(folder)).facts.chat_template).toBe('the default one');
});

test.each<[TinyOptions['architecture'], object, number]>([
  ['mistral', { sliding_window: 100 }, 100],
  ['mistral', { sliding_window: null, max_position_embeddings: 9000 }, 9000],
  ['mistral', { sliding_window: undefined, max_position_embeddings: 9000 }, 4096],
  ['gemma2', { sliding_window: 100 }, 2048],
  ['gemma3', { max_position_embeddings: undefined }, 131_072],
  ['phi3', { sliding_window: 2047 }, 2047],
  ['mixtral', { sliding_window: 100 }, 100],
  ['qwen3moe', { sliding_window: 100 }, 2048],
  ['qwen3moe', { sliding_window: 100, use_sliding_window: true }, 100],
  ['qwen2', { sliding_window: 100, use_sliding_window: false, max_window_layers: 0 }, 2048],
  ['qwen2', { sliding_window: 100, use_sliding_window: true, max_window_layers: 2 }, 2048],
  ['qwen2', { sliding_window: 100, use_sliding_window: true, max_window_layers: 1 }, 100],
  [
    'qwen3',
    { sliding_window: 100, use_sliding_window: true, layer_types: ['full_attention', 'sliding_attention'] },
    100,
  ],
])('%s with %j has a context of %i', async (architecture, config, context) => {
  expect((await factsWith({ architecture }, config)).context_length).toBe(context);
});

test.each<[TinyOptions['architecture'], number]>([
  ['llama', 2 * 2 * (2 * 16) * 2],
  ['qwen3', 2 * 2 * (2 * 32) * 2],
  ['gpt2', 2 * 2 * 64 * 2],
  ['bert', 0],
])('%s takes %i bytes of cache a token', async (architecture, bytes) => {
  expect((await factsWith({ architecture })).cache_bytes_per_token).toBe(bytes);
});

describe('tells what has no table from what must not be converted', () => {
  const spiral = { rope_scaling: { rope_type: 'spiral' } };
  const yarn = { rope_type: 'yarn', factor: 4, original_max_position_embeddings: 512 };
  const llama3 = { ...yarn, rope_type: 'llama3', low_freq_factor: 1, high_freq_factor: 4 };

  test.each<[TinyOptions, object, typeof Defect, RegExp]>([
    [{}, { architectures: ['GemmaForCausalLM'] }, UnknownToSlipway, /GemmaForCausalLM/],
    [{}, spiral, UnknownToSlipway, /spiral/],
    [{ labels: 1 }, spiral, Defect, /spiral/],
    [{ labels: 1 }, { architectures: ['GemmaForSequenceClassification'] }, Defect, /GemmaForSequence/],
    [{}, { architectures: ['GemmaForCausalLM'], auto_map: { AutoModel: 'mine.Mine' } }, Defect, /own code/],
    [{}, { partial_rotary_factor: 0.5 }, Defect, /partial_rotary_factor/],
    [{}, { is_causal: false }, Defect, /is_causal/],
    [{}, { rope_scaling: { ...yarn, mscale: 2 } }, Defect, /mscale/],
    [{ architecture: 'qwen2' }, { rope_scaling: llama3 }, Defect, /llama3/],
    [{ architecture: 'qwen2', headSize: 32 }, {}, Defect, /head_dim/],
    [{ architecture: 'qwen3' }, { attention_bias: true }, Defect, /attention_bias/],
    [{ architecture: 'qwen3' }, { layer_types: ['linear_attention'] }, Defect, /linear_attention/],
    [{ architecture: 'gemma2' }, { attn_logit_softcapping: null }, Defect, /attn_logit_softcapping/],
    [{ architecture: 'gemma2' }, { hidden_activation: 'relu' }, Defect, /hidden_activation/],
    [{ architecture: 'gemma2' }, { rope_scaling: llama3 }, Defect, /llama3/],
    [{ architecture: 'gemma3' }, { use_bidirectional_attention: true }, Defect, /use_bidirectional_attention/],
    [{ architecture: 'gemma3' }, { layer_types: ['full_attention'] }, Defect, /1 layer_types for 2 layers/],
    [{ architecture: 'gemma3' }, { rope_parameters: { sliding_attention: yarn } }, Defect, /sliding_attention/],
    [{ architecture: 'phi3' }, { head_dim: 8 }, Defect, /head_dim/],
    [{ architecture: 'phi3' }, { rope_scaling: { type: 'linear', factor: 2 } }, Defect, /linear/],
    [
      { architecture: 'phi3' },
      { rope_scaling: { type: 'su', short_factor: [1], long_factor: [1] } },
      Defect,
      /each pair/,
    ],
    [{ architecture: 'phi3' }, { auto_map: { AutoModelForCausalLM: 'm.BetterPhi' } }, Defect, /own code.*BetterPhi/],
    [{ architecture: 'mixtral' }, { num_local_experts: 9 }, Defect, /gate\.weight.*\[9, 64\]/],
    [{ architecture: 'mixtral' }, { num_experts_per_tok: 9 }, Defect, /9 of 8 experts/],
    [{ architecture: 'qwen3moe' }, { norm_topk_prob: undefined }, Defect, /norm_topk_prob/],
    [{ architecture: 'qwen3moe' }, { mlp_only_layers: [0] }, Defect, /mlp_only_layers/],
    [{ architecture: 'qwen3moe' }, { decoder_sparse_step: 2 }, Defect, /decoder_sparse_step/],
    [{ architecture: 'bert' }, { position_embedding_type: 'relative_key' }, Defect, /relative_key/],
    [{ architecture: 'bert' }, { is_decoder: true }, Defect, /is_decoder/],
  ])('%j with %j', async (options, config, constructor, says) => {
    await expect(factsWith(options, config)).rejects.toMatchObject({
      constructor,
      message: expect.stringMatching(says),
    });
  });

  test.each([
    [undefined, UnknownToSlipway],
    [1, Defect],
  ])('a tokenizer, with %s labels', async (labels, constructor) => {
    const folder = await makeCheckpoint(scratch, { labels });
    await patchJson(folder, 'tokenizer.json', { pre_tokenizer: { type: 'Whitespace' } });
    await expect(planOf(folder)).rejects.toMatchObject({ constructor });
    await rename(join(folder, 'tokenizer.json'), join(folder, 'tokenizer.model'));
    await expect(planOf(folder)).rejects.toMatchObject({ constructor });
  });
});

describe('a classifier', () => {
  test.each<[number, object, string, object]>([
    [1, {}, 'reward', { labels: ['LABEL_0'], activation: 'sigmoid', pooling: 'last', pad_token_id: 0 }],
    [1, { problem_type: 'regression', pad_token_id: null }, 'reward', { activation: 'none', pad_token_id: null }],
    [2, { id2label: undefined }, 'classifier', { labels: ['LABEL_0', 'LABEL_1'], activation: 'softmax' }],
    [2, { id2label: { 1: 'rude', 0: 'kind' } }, 'classifier', { labels: ['kind', 'rude'] }],
    [3, { problem_type: 'multi_label_classification' }, 'classifier', { activation: 'sigmoid' }],
  ])('with %i labels and %j is a %s', async (labels, config, kind, scoring) => {
    expect(await factsWith({ labels }, config)).toMatchObject({ kind, scoring });
  });

  /** Where a tensor's F32 values are in the checkpoint's file. */
  function weightsOf(folder: string) {
    const file = readFileSync(join(folder, 'model.safetensors'));
    const start = 8 + Number(file.readBigUInt64LE());
    const header = JSON.parse(file.toString('utf8', 8, start));
    const at = (name: string, index: number) => start + Number(header[name].data_offsets[0]) + 4 * index;
    return { file, at };
  }

  test('keeps its head and its tokenizer beside the model', async () => {
    const folder = await makeCheckpoint(scratch, { labels: 3, dtype: 'F32' });
    const artifact = dirname(await convertFolder(folder));
    const { file, at } = weightsOf(folder);
    const head = compileHead(scoringHead.parse(readJson(artifact, 'head.json')));
    const fifth = Array.from({ length: 64 }, (_, index) => Number(index === 5));
    expect(head(fifth)).toEqual([0, 1, 2].map((row) => file.readFloatLE(at('score.weight', row * 64 + 5))));
    expect(readJson(artifact, 'tokenizer.json')).toEqual(readJson(folder, 'tokenizer.json'));
  });

  test('is refused, by tensor name, with a NaN in its head', async () => {
    const folder = await makeCheckpoint(scratch, { labels: 1, dtype: 'F32' });
    const { file, at } = weightsOf(folder);
    file.writeFloatLE(NaN, at('score.weight', 7));
    await writeFile(join(folder, 'model.safetensors'), file);
    await expect(convertFolder(folder)).rejects.toThrow(/score\.weight.*NaN/);
  });

  test('of BERT reads shifted ids as a model whose segments are swapped reads plain ones', async () => {
    const folder = await makeCheckpoint(scratch, { architecture: 'bert' });
    const offset = (await planOf(folder)).facts.scoring!.second_segment_offset!;
    const embed = async (...prompts: number[][]) => {
      const post = await serve(await convertFolder(folder, UNQUANTIZED), ['--embeddings']);
      const states: number[][] = [];
      for (const content of prompts)
        states.push((await post('/embedding', { content, embd_normalize: -1 }))[0].embedding[0]);
      return states;
    };
    const tokens = [2, 90, 17, offset - 1, 3];
    const [plain, shifted] = await embed(
      tokens,
      tokens.map((token) => token + offset),
    );

    const { file, at } = weightsOf(folder);
    const [first, second, end] = [0, 64, 128].map((index) => at('bert.embeddings.token_type_embeddings.weight', index));
    Buffer.concat([file.subarray(second, end), file.subarray(first, second)]).copy(file, first);
    await writeFile(join(folder, 'model.safetensors'), file);
    const [swapped] = await embed(tokens);
    const distance = (state: number[]) => Math.max(...state.map((value, index) => Math.abs(value - swapped![index]!)));
    expect(distance(shifted!)).toBeLessThan(0.005);
    expect(distance(plain!)).toBeGreaterThan(0.5);
  });

  test("of BERT may have the first checkpoints' names", async () => {
    const folder = await makeCheckpoint(scratch, { architecture: 'bert' });
    const expected = (await planOf(folder)).head;
    await editHeader(folder, (header) => {
      for (const name of Object.keys(header).filter((each) => each.includes('LayerNorm'))) {
        header[name.replace(/weight$/, 'gamma').replace(/bias$/, 'beta')] = header[name];
        delete header[name];
      }
    });
    expect(Buffer.from((await planOf(folder)).head).equals(expected)).toBe(true);
  });
});
