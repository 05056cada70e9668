// transformers says which tokens each folder gives. Both engines' artifacts, and verify's reference, are held to that.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { textForEngine } from '../../domain/checkpoint/tokenizer/text-rules.js';
import type { ModelFacts } from '../../domain/checkpoint/inspection.js';
import { formatOf } from '../../inference/prompt/format.js';
import { convertStandalone } from '../../jobs/convert/standalone.js';
import { disk, OFFLINE, scratchFolder, serve } from './harness.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { HARD_TEXTS } from '../support/hard-texts.js';
import { edited, EVERYTHING, SAVINGS, type Saving } from '../support/trainers.js';

interface Tokens {
  chat: number[];
  texts: number[][];
  eos: string;
}

// It starts a program that only the build has.
const { tokenizeAsCheckpoint } = await import(
  new URL('../../dist/inference/checkpoint/reference-tokenizer.js', import.meta.url).href
);
const scratch = scratchFolder();
const CASES: Record<string, Saving> = { ...SAVINGS, "by llama.cpp's converter": EVERYTHING };
const messages = ['the ship', 'a sail ', 'at sea?'].map((content, at) => ({
  role: at % 2 ? 'assistant' : 'user',
  content,
}));
const conversation = {
  memory: '',
  prompt: '',
  bot_name: 'assistant',
  user_name: 'user',
  chat_history: messages.map(({ role, content }) => ({ sender: role, message: content })),
};
const found = new Map<string, { folder: string; right: Tokens; onVllm: Tokens }>();

async function convert(folder: string, quantization: 'q8_0' | 'none') {
  const out = `${folder}-${quantization}`;
  await convertStandalone({ model: folder, out, quantization, env: process.env, onLine: () => {} });
  return out;
}

const factsOf = async (folder: string, quantization: 'q8_0' | 'none') =>
  (await inspectSource(disk(folder), quantization, OFFLINE)).model;
const chatFor = async (model: ModelFacts) => (await formatOf('chat_template', model)).render(conversation);

beforeAll(async () => {
  const made: [folder: string, meant: string, artifact: string][] = [];
  for (const { options, edits, meant } of Object.values(CASES)) {
    const folder = await edited(await makeCheckpoint(scratch, options), edits);
    const plain = meant ? await edited(await makeCheckpoint(scratch, options), meant) : folder;
    made.push([folder, plain, await convert(folder, 'none')]);
  }
  const { python } = await ensureTools(['python-converter']);
  const run = promisify(execFile)(python, ['-I', join(import.meta.dirname, 'oracles/tokens.py')], {
    maxBuffer: 2 ** 26,
  });
  run.child.stdin!.end(JSON.stringify({ folders: made.flatMap(([, ...both]) => both), messages, texts: HARD_TEXTS }));
  const answers: Tokens[] = JSON.parse((await run).stdout);
  for (const [at, name] of Object.keys(CASES).entries()) {
    found.set(name, { folder: made[at]![0], right: answers[2 * at]!, onVllm: answers[2 * at + 1]! });
  }
});

describe.each(Object.keys(CASES))('%s', (name) => {
  test("llama.cpp is fed transformers' tokens", async () => {
    const { folder, right } = found.get(name)!;
    const model = await factsOf(folder, 'q8_0');
    const post = await serve(join(await convert(folder, 'q8_0'), 'model.gguf'));
    const tokenize = async (text: string, add_special: boolean) =>
      (await post('/tokenize', { content: textForEngine(text, model.text_rules), add_special })).tokens;
    const texts = [];
    for (const text of HARD_TEXTS) texts.push(await tokenize(text, true));
    expect({ chat: await tokenize(await chatFor(model), false), texts, eos: model.eos_token }).toEqual(right);
  });

  test("so is vLLM, which loads its artifact with transformers, and verify's reference agrees", async () => {
    const { folder, right, onVllm } = found.get(name)!;
    expect(onVllm).toEqual(right);
    const read = (file: string) => readFileSync(join(`${folder}-none`, file), 'utf8');
    const chat = { text: await chatFor(await factsOf(folder, 'none')), special: false };
    const probes = [chat, ...HARD_TEXTS.map((text) => ({ text, special: true }))];
    const request = { tokenizer: read('tokenizer.json'), config: read('tokenizer_config.json'), probes };
    expect(await tokenizeAsCheckpoint(request, new AbortController().signal)).toEqual({
      ids: [right.chat, ...right.texts],
    });
  });
});
