// What real clients get from published models, on any engine.
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createOpenAI } from '@ai-sdk/openai';
import { embed, generateText, Output, stepCountIs, streamText, tool } from 'ai';
import cl100k from 'js-tiktoken/ranks/cl100k_base';
import type OpenAI from 'openai';
import { zodResponseFormat } from 'openai/helpers/zod';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { scratchFolder } from '../checkpoint/harness.js';
import { askPython } from './clients/python.js';
import { CLOCK, WEATHER } from './scripts.js';

export const CHAT = 'HuggingFaceTB/SmolLM2-135M-Instruct';
export const EMBEDDERS = ['sentence-transformers/all-MiniLM-L6-v2', 'intfloat/e5-small-v2'];

export interface Served {
  openai: OpenAI;
  url: string;
  apiKey: string;
  /** The ids of CHAT and of the first of EMBEDDERS. */
  model: string;
  embedder: string;
}

export const question = 'What is the capital of France?';
const messages = [{ role: 'user', content: question }];
const capital = z.object({ city: z.enum(['Paris', 'Oslo', 'Rome']) });
export const texts = [
  'Paris is the capital of France.',
  'The tide turns twice a day.',
  'Ça coûte 5 € — déjà vu? 東京 🙂',
  'ok',
];

const dot = (a: number[], b: number[]) => a.reduce((sum, value, at) => sum + value * b[at], 0);
export const cosine = (a: number[], b: number[]) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
export const vectorsOf = async (openai: OpenAI, model: string, input: string[], more = {}) =>
  (await openai.embeddings.create({ model, input, ...more })).data.map(({ embedding }) => embedding);
export const pythonEnv = ({ url, apiKey }: Pick<Served, 'url' | 'apiKey'>) => ({
  OPENAI_BASE_URL: `${url}/v1`,
  OPENAI_API_BASE: `${url}/v1`,
  OPENAI_API_KEY: apiKey,
});

export function clientsContract(served: () => Served) {
  const root = scratchFolder();

  test("OpenAI's client for Node parses a reply and runs a tool", async () => {
    const { openai, model } = served();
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
    const { openai, model } = served();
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
    const { openai, url, apiKey, model, embedder } = served();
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
    const [near, far] = await vectorsOf(openai, embedder, texts);
    expect(cosine(embedding, near)).toBeGreaterThan(cosine(embedding, far) + 0.5);
  });

  test("OpenAI's and LangChain's clients for Python work", { tags: 'extended' }, async () => {
    const { openai, model, embedder } = served();
    const env = { ...pythonEnv(served()), TIKTOKEN_CACHE_DIR: root };
    cacheVocabulary(root);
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
    for (const [at, vector] of (await vectorsOf(openai, embedder, texts)).entries())
      expect(cosine(vector, embedded[at])).toBeCloseTo(1, 3);
  });
}

/** LangChain would download it from OpenAI. tiktoken checks the file's hash. */
function cacheVocabulary(root: string) {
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
