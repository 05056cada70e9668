import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Tokenizer } from '@huggingface/tokenizers';
import { describe, expect, test } from 'vitest';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { convertFolder, scratchFolder, serve, UNQUANTIZED } from './harness.js';
import { gpt2Reference, llamaReference } from './reference.js';

const scratch = scratchFolder();

test.each<TinyOptions>([
  { architecture: 'llama' },
  { architecture: 'llama', tied: true, dtype: 'F16', shards: 3, intermediate: 72 },
  { architecture: 'mistral' },
  { architecture: 'gpt2' },
])('llama-server writes words with %j', async (options) => {
  const post = await serve(await convertFolder(await makeCheckpoint(scratch, options)));
  for (const prompt of ['Tell a story', '¿日本語? 🙂\n\n']) {
    const { choices } = await post('/v1/completions', { prompt, max_tokens: 200, temperature: 2, top_k: 0, min_p: 0 });
    expect(choices[0].text).toMatch(/^( [a-z]+){200}$/);
  }
});

describe('the engine computes what the checkpoint means', () => {
  const tokens = Array.from({ length: 96 }, (_, i) => 3 + ((i * 37) % 400));
  const plain = (theta: number) => (pair: number) => theta ** (-pair / 8);
  const llama3 = { factor: 8, low_freq_factor: 1, high_freq_factor: 4, original_max_position_embeddings: 64 };
  const llama3Frequency = (pair: number) => {
    const frequency = plain(500)(pair);
    const kept = Math.min(1, Math.max(0, ((64 * frequency) / (2 * Math.PI) - 1) / 3));
    return kept * frequency + ((1 - kept) * frequency) / 8;
  };

  async function expectAgreement(folder: string, expected: number[]) {
    const post = await serve(await convertFolder(folder, UNQUANTIZED));
    const answer = await post('/completion', { prompt: tokens, n_predict: 1, n_probs: 30 });
    const likeliest: { id: number; logprob: number }[] = answer.completion_probabilities[0].top_logprobs;
    expect(likeliest).toHaveLength(30);
    expect(Math.max(...likeliest.map(({ id, logprob }) => Math.abs(logprob - expected[id]!)))).toBeLessThan(0.004);
  }

  test.each([
    ['a transformers 4 config', {}, plain(50_000)],
    ['no rope_theta', { rope_theta: undefined }, plain(10_000)],
    ['linear scaling', { rope_scaling: { type: 'linear', factor: 4 } }, (pair: number) => plain(50_000)(pair) / 4],
    [
      'a transformers 5 config with Llama 3.1 scaling',
      { rope_theta: undefined, rope_parameters: { rope_type: 'llama3', rope_theta: 500, ...llama3 } },
      llama3Frequency,
    ],
  ])('Llama with %s', async (_, patch, frequency) => {
    const folder = await makeCheckpoint(scratch, { dtype: 'F32' });
    await patchJson(folder, 'config.json', patch);
    await expectAgreement(folder, llamaReference(folder, tokens, frequency));
  });

  test('GPT-2', async () => {
    const folder = await makeCheckpoint(scratch, { architecture: 'gpt2' });
    await expectAgreement(folder, gpt2Reference(folder, tokens));
  });
});

describe("the engine tokenizes as the checkpoint's tokenizer does", () => {
  const texts = [
    "the ship'S 1234 keel'll  sail\n\n  at 12.5 (the tide)",
    '日本語 🙂 é\t',
    '<|im_start|>the sea<|im_end|>a',
  ];
  const byteLevel = { type: 'ByteLevel', add_prefix_space: false, use_regex: true };
  const split = (digits: string) => ({
    type: 'Split',
    behavior: 'Isolated',
    invert: false,
    pattern: {
      Regex: String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`,
    },
  });
  const splitting = (digits: string) => [split(digits), { ...byteLevel, use_regex: false }];

  async function expectAgreement(folder: string) {
    const json = JSON.parse(readFileSync(join(folder, 'tokenizer.json'), 'utf8'));
    const tokenizer = new Tokenizer(json, {});
    const post = await serve(await convertFolder(folder));
    for (const content of texts) {
      expect((await post('/tokenize', { content, add_special: true })).tokens).toEqual(tokenizer.encode(content).ids);
    }
  }

  test.each([
    ['GPT-2', [byteLevel], false],
    ['SmolLM', [{ type: 'Digits', individual_digits: true }, byteLevel], false],
    ['Llama 3', splitting(String.raw`\p{N}{1,3}`), true],
    ['Llama 3 without whole words', splitting(String.raw`\p{N}{1,3}`), false],
    ['Qwen2', splitting(String.raw`\p{N}`), false],
  ])('with the rules of %s', async (_, pretokenizers, ignore_merges) => {
    const folder = await makeCheckpoint(scratch);
    await patchJson(folder, 'tokenizer.json', ({ model }) => {
      // These replace the last words with tokens that tell the rules apart. No merge makes "the".
      const merges = ['1 2', '3 4', '12 34', '( t', "' S"];
      const extra = [...merges.map((merge) => merge.replace(' ', '')), 'the'];
      const kept = Object.keys(model.vocab)
        .sort((a, b) => model.vocab[a] - model.vocab[b])
        .slice(0, -extra.length);
      const vocab = Object.fromEntries([...kept, ...extra].map((token, id) => [token, id]));
      const usable = model.merges.filter((merge: string) => merge.replace(' ', '') in vocab);
      return {
        pre_tokenizer: { type: 'Sequence', pretokenizers },
        model: { ...model, vocab, ignore_merges, merges: [...usable, ...merges].map((merge) => merge.split(' ')) },
      };
    });
    await expectAgreement(folder);
  });

  test('with SentencePiece rules, a start token and a padded vocabulary', async () => {
    const folder = await makeCheckpoint(scratch);
    const bytes = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`);
    const merges = ['h e', '▁ t', 't h', '▁t he', 'e a', 's e', '▁ s', '▁s ea', '▁ ▁'];
    await patchJson(folder, 'tokenizer.json', ({ added_tokens }) => {
      const special = added_tokens.map(({ content }: { content: string }) => content);
      const pieces = [...special, ...bytes, ...'▁thesa', ...merges.map((merge) => merge.replace(' ', '')).reverse()];
      const vocab = Object.fromEntries(pieces.map((piece, id) => [piece, id]));
      const normalizers = [
        { type: 'Prepend', prepend: '▁' },
        { type: 'Replace', pattern: { String: ' ' }, content: '▁' },
      ];
      const single = [{ SpecialToken: { id: special[0], type_id: 0 } }, { Sequence: { id: 'A', type_id: 0 } }];
      return {
        normalizer: { type: 'Sequence', normalizers },
        pre_tokenizer: null,
        post_processor: { type: 'TemplateProcessing', single, pair: single, special_tokens: {} },
        model: { type: 'BPE', byte_fallback: true, vocab, merges },
      };
    });
    await expectAgreement(folder);
  });
});
