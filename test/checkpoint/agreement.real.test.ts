/** @module-tag extended */
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Tokenizer } from '@huggingface/tokenizers';
import { beforeAll, describe, expect, test } from 'vitest';
import { tokenizerFlags } from '../../adapters/engine/llama.cpp/index.js';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { MIXES } from '../../domain/checkpoint/tensor-types.js';
import { textForEngine } from '../../domain/checkpoint/tokenizer/text-rules.js';
import { convertFolder, disk, OFFLINE, scratchFolder, serve, UNQUANTIZED } from './harness.js';
import { askTransformers, largestDifference, type Answer } from './oracles/oracle.js';
import { HARD_TEXTS } from '../support/hard-texts.js';

const scratch = scratchFolder();
const log = Array.from({ length: 30 }, (_, day) => `On day ${day + 1} the ship sailed ${(day * 7) % 23} miles.`).join(
  ' ',
);
const texts = [['The capital of France is'], [`${log} On day`]];
const question = 'How many people live in Berlin?';
const pairs = [
  [question, 'Berlin has about 3.7 million registered inhabitants, in an area of 892 square kilometres.'],
  [question, 'The tide turns twice a day.'],
  ['How far did the ship sail on day 3?', log],
  [question],
];

const MODELS = [
  { repo: 'HuggingFaceTB/SmolLM2-135M-Instruct', inputs: texts, limits: { f32: 0.005, q8_0: 1 } },
  { repo: 'distilbert/distilgpt2', inputs: texts, limits: { f32: 0.02, q8_0: 1 } },
  { repo: 'cross-encoder/ms-marco-MiniLM-L6-v2', inputs: pairs, classifier: true, limits: { f32: 0.02, q8_0: 0.2 } },
].map((model, index) => ({
  ...model,
  folder: join(scratch, String(index)),
  files: ['config.json', 'model.safetensors', 'tokenizer.json', 'tokenizer_config.json'],
}));

let answers: Answer[][];
beforeAll(async () => void (answers = await askTransformers(MODELS)));

describe.each(MODELS)('$repo', (model) => {
  test.each(['f32', 'q8_0'] as const)('computes what transformers does, at %s', async (type) => {
    const mix = type === 'f32' ? UNQUANTIZED : MIXES[type];
    expect(await largestDifference(model, answers[MODELS.indexOf(model)]!, mix)).toBeLessThan(model.limits[type]);
  });

  test("tokenizes as its artifact's tokenizer.json does", async () => {
    const file = await convertFolder(model.folder);
    const tokenizer = new Tokenizer(JSON.parse(readFileSync(join(dirname(file), 'tokenizer.json'), 'utf8')), {});
    const { text_rules } = (await inspectSource(disk(model.folder), 'q8_0', OFFLINE)).model;
    const post = await serve(file, tokenizerFlags(text_rules));
    for (const text of HARD_TEXTS) {
      const { tokens } = await post('/tokenize', { content: textForEngine(text, text_rules), add_special: true });
      expect.soft(tokens, text).toEqual(tokenizer.encode(text).ids);
    }
  });
});
