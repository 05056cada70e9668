import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createOpenAI } from '@ai-sdk/openai';
import { embed, generateText, Output, stepCountIs, streamText, tool } from 'ai';
import cl100k from 'js-tiktoken/ranks/cl100k_base';
import { zodResponseFormat } from 'openai/helpers/zod';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { scratchFolder } from '../checkpoint/harness.js';
import { askPython } from './clients/python.js';
import { CLOCK, WEATHER } from './scripts.js';
import { openSite } from './site.js';

const CHAT = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const EMBEDDERS = ['sentence-transformers/all-MiniLM-L6-v2', 'intfloat/e5-small-v2'];
const RANKER = 'cross-encoder/ms-marco-MiniLM-L6-v2';
const F16 = { quantization: 'f16' };

const root = scratchFolder();
const { openai, url, apiKey, serve } = await openSite({}, afterAll);
const question = 'What is the capital of France?';
const messages = [{ role: 'user', content: question }];
const capital = z.object({ city: z.enum(['Paris', 'Oslo', 'Rome']) });
const texts = [
  'Paris is the capital of France.',
  'The tide turns twice a day.',
  'Ça coûte 5 € — déjà vu? 東京 🙂',
  'ok',
];
let model: string;
let embedder: string;

beforeAll(async () => {
  model = await serve({ repo: CHAT });
  embedder = await serve({ repo: EMBEDDERS[0] }, F16);
});

const dot = (a: number[], b: number[]) => a.reduce((sum, value, at) => sum + value * b[at], 0);
const cosine = (a: number[], b: number[]) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
const vectorsOf = async (model: string, input: string[], more = {}) =>
  (await openai.embeddings.create({ model, input, ...more })).data.map(({ embedding }) => embedding);

test("OpenAI's client for Node parses a reply and runs a tool", async () => {
  const response_format = zodResponseFormat(capital, 'capital');
  const parsed = await openai.chat.completions.parse({ model, messages, response_format, temperature: 0 });
  expect(parsed.choices[0].message.parsed).toEqual({ city: 'Paris' });

  const cities = [];
  const weather = { ...WEATHER.function, parse: JSON.parse, function: ({ city }) => cities.push(city) };
  const tool_choice = { type: 'function', function: { name: 'weather' } };
  const asked = [{ role: 'user', content: 'What is the weather in Oslo?' }];
  await openai.chat.completions
    .runTools({
      model,
      messages: asked,
      tools: [{ type: 'function', function: weather }],
      tool_choice,
      temperature: 0,
      stream: true,
    })
    .done();
  expect(cities).toEqual([expect.stringContaining('Oslo')]);
});

test('a first message with tools that nobody chose is answered, as Open WebUI sends it', async () => {
  const request = {
    model,
    messages,
    tools: [CLOCK, WEATHER],
    stream_options: { include_usage: true },
    temperature: 0,
    max_tokens: 40,
  };
  const { message } = (await openai.chat.completions.stream(request).finalChatCompletion()).choices[0];
  expect(message.content ?? message.tool_calls).not.toHaveLength(0);
});

test("Vercel's AI SDK streams, parses, calls tools and embeds", async () => {
  const provider = createOpenAI({ baseURL: `${url}/v1`, apiKey });
  const asked = { model: provider(model), prompt: question, temperature: 0 };
  expect(await streamText(asked).text).toContain('Paris');
  expect((await generateText({ ...asked, output: Output.object({ schema: capital }) })).output).toEqual({
    city: 'Paris',
  });

  const weather = tool({ inputSchema: capital, execute: ({ city }) => `Sleet in ${city}` });
  const prepareStep = ({ stepNumber }) => ({
    toolChoice: stepNumber === 0 ? { type: 'tool', toolName: 'weather' } : 'none',
  });
  const { steps } = await generateText({
    ...asked,
    tools: { weather },
    prepareStep,
    stopWhen: stepCountIs(2),
    maxOutputTokens: 40,
  });
  expect(steps).toMatchObject([
    { toolResults: [{ output: expect.stringContaining('Sleet') }] },
    { text: expect.stringMatching(/\w/) },
  ]);

  const { embedding } = await embed({ model: provider.embedding(embedder), value: question });
  const [near, far] = await vectorsOf(embedder, texts);
  expect(cosine(embedding, near)).toBeGreaterThan(cosine(embedding, far) + 0.5);
});

describe('in Python', { tags: 'extended' }, () => {
  const env = {
    OPENAI_BASE_URL: `${url}/v1`,
    OPENAI_API_BASE: `${url}/v1`,
    OPENAI_API_KEY: apiKey,
    TIKTOKEN_CACHE_DIR: root,
  };

  test("OpenAI's and LangChain's clients work", async () => {
    cacheVocabulary();
    const { embedded, ...answers } = await askPython('sdks.py', { model, embedder, texts }, env);
    const paris = expect.stringContaining('Paris');
    expect(answers).toEqual({
      streamed: paris,
      invoked: paris,
      parsed: 'Paris',
      responded: 'Paris',
      structured: 'Paris',
      result: 'Sleet in Oslo',
      after_result: expect.stringMatching(/\w/),
      batch: [' 4', ' d'],
    });
    for (const [at, vector] of (await vectorsOf(embedder, texts)).entries())
      expect(cosine(vector, embedded[at])).toBeCloseTo(1, 3);
  });

  test('embeddings and ranks agree with sentence-transformers', async () => {
    const all = [...texts, Array.from({ length: 120 }, (_, day) => `On day ${day} we sailed.`).join(' ')];
    const request = { texts: all, embedders: EMBEDDERS, ranker: RANKER, query: question, save_to: join(root, 'saved') };
    const { vectors, scores } = await askPython('sentences.py', request);
    const served = [
      [embedder, EMBEDDERS[0]],
      [await serve(request.save_to, F16), EMBEDDERS[0]],
      [await serve({ repo: EMBEDDERS[1] }, F16), EMBEDDERS[1]],
    ];
    for (const [id, repo] of served) {
      const ours = await vectorsOf(id, all, { truncate: true });
      const least = Math.min(...ours.map((vector, at) => cosine(vector, vectors[repo][at])));
      console.log(`The least cosine of ${repo} is ${least.toFixed(5)}.`);
      expect(least).toBeGreaterThanOrEqual(0.999);
      expect(Math.hypot(...ours[0])).toBeCloseTo(Math.hypot(...vectors[repo][0]), 2);
    }
    const body = { model: await serve({ repo: RANKER }), query: question, documents: all, truncate: true };
    const { results } = await openai.post('/rerank', { body });
    expect(results[0].index).toBe(0);
    for (const { index, relevance_score } of results)
      expect(Math.log(relevance_score)).toBeCloseTo(Math.log(scores[index]), 0);
  });

  test("lm-eval's scores equal those of its transformers back end", async () => {
    const served = (model: string) => [
      'local-completions',
      { model, tokenizer: CHAT, base_url: `${url}/v1/completions` },
    ];
    const backends = [
      ['hf', { pretrained: CHAT, dtype: 'float32' }],
      served(await serve({ repo: CHAT }, F16)),
      served(model),
    ];
    const [theirs, ...ours] = await askPython('harness.py', backends, { ...env, HF_DATASETS_CACHE: root });
    const [f16, q8] = ours.map(({ accuracy, exact, likelihoods, replies }) => ({
      scores: [accuracy - theirs.accuracy, exact - theirs.exact],
      gap: Math.max(...theirs.likelihoods.map((value: number, at: number) => Math.abs(value - likelihoods[at]))),
      alike: theirs.replies.filter((reply: string, at: number) => reply === replies[at]).length,
    }));
    console.log(JSON.stringify({ f16, q8 }));
    expect([theirs.likelihoods.length, f16.scores, f16.gap < 0.1, f16.alike >= 15]).toEqual([48, [0, 0], true, true]);
    // One question of sixteen may fall either way at eight bits.
    expect(Math.max(...q8.scores.map(Math.abs))).toBeLessThanOrEqual(1 / 16);
  });
});

/** LangChain would download it from OpenAI. tiktoken checks the file's hash. */
function cacheVocabulary() {
  const lines = cl100k.bpe_ranks
    .split('\n')
    .filter(Boolean)
    .flatMap((line) => {
      const [, first, ...tokens] = line.split(' ');
      return tokens.map((token, at) => `${token} ${Number(first) + at}\n`);
    });
  const address = 'https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken';
  writeFileSync(join(root, createHash('sha1').update(address).digest('hex')), lines.join(''));
}
