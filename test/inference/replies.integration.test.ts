import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import LlamaServer from '../../adapters/engine/llama.cpp/index.js';
import type { Endpoint } from '../../adapters/runtime/runtime.js';
import { resolveGenerationParams } from '../../domain/inference/generation.js';
import { chatCompletionRequest } from '../../domain/inference/openai/chat.js';
import { completionRequest } from '../../domain/inference/openai/completions.js';
import { chatCompletionWork } from '../../inference/openai/chat.js';
import { completionWork } from '../../inference/openai/completions.js';
import { serveCheckpoint } from '../profile/served.js';
import { makeScripted, type Script } from '../support/scripted.js';

const root = mkdtempSync(join(tmpdir(), 'slipway-replies-'));
afterAll(() => rmSync(root, { recursive: true }));

const END = '<|im_end|>';
const receipt = { model: 'm', responseId: (prefix) => `${prefix}1`, spend: () => {} };
const bytesOf = (text: string) => [...Buffer.from(text)].map((byte) => Buffer.of(byte));

/** Returns a function that asks on both OpenAI routes, whole and streamed, and gives what all four agree on. */
async function serve(script: Script) {
  const folder = await makeScripted(root, script);
  const { model, where, serving, stop } = await serveCheckpoint(mkdtempSync(join(root, 'home-')), folder, {
    threads: 1,
  });
  onTestFinished(stop);
  const served = {
    ...where.served,
    model,
    generation_params: { ...where.served.generation_params, stopping_words: [] },
  };
  return async (given: object = {}) => {
    const asked = { model: 'm', temperature: 0, stream_options: { include_usage: true }, ...given };
    const talk = chatCompletionRequest.parse({ ...asked, messages: [{ role: 'user', content: 'hi' }] });
    const text = completionRequest.parse({ ...asked, prompt: 'hi' });
    const replies = [];
    for (const work of [chatCompletionWork.bind(null, serving, talk), completionWork.bind(null, serving, text)]) {
      const chunks = [];
      const signal = new AbortController().signal;
      const whole = await work(undefined)(served, signal, receipt);
      await work((chunk) => chunks.push(chunk))(served, signal, receipt);
      for (const documents of [[whole], chunks]) {
        const choices = documents.flatMap((each) => each.choices).filter(({ index }) => index === 0);
        const said = choices.map((each) => each.text ?? (each.message ?? each.delta).content ?? '').join('');
        replies.push([said, choices.at(-1).finish_reason, documents.at(-1).usage.completion_tokens]);
      }
    }
    expect(replies).toEqual(Array(4).fill(replies[0]));
    return replies[0];
  };
}

it('stops at the end of a turn that only the template knows, and at a special token sent as stop', async () => {
  const added = { '<|pause|>': true, '<|end_of_turn|>': true };
  const ask = await serve({ says: ['O', '<|pause|>', 'K', '<|end_of_turn|>', 'X'], added, turnEnd: '<|end_of_turn|>' });
  expect(await ask()).toEqual(['OK', 'stop', 4]);
  expect(await ask({ stop: '<|pause|>' })).toEqual(['O', 'stop', 2]);
});

it('goes on past tokens that llama.cpp takes for an end by their names alone', async () => {
  const added = { '</s>': false, '<|file_sep|>': false, '<|end|>': true, '<EOT>': false };
  const says = [...bytesOf('é'), '</s>', 'K', '<|end|>', '<|file_sep|>', '!', '<EOT>', 'X'];
  const ask = await serve({ says, added, ends: ['<EOT>'] });
  expect(await ask()).toEqual(['é</s>K<|file_sep|>!', 'stop', 8]);
  expect(await ask({ n: 2, temperature: 1, seed: 7 })).toEqual(['é</s>K<|file_sep|>!', 'stop', 16]);
  expect(await ask({ max_tokens: 3 })).toEqual(['é</s>', 'length', 3]);
  expect(await ask({ max_tokens: 4 })).toEqual(['é</s>K', 'length', 4]);
  expect(await ask({ stop: '</s>' })).toEqual(['é', 'stop', 3]);
  expect((await ask({ stop: 'é</s>K' })).slice(0, 2)).toEqual(['', 'stop']);
});

it('gives the text of its bytes wherever it is cut, streamed or not', async () => {
  // The first token of 本 also has a whole character, and no character begins with 0x80 or follows the last 0xc4.
  const split = [Buffer.of(0x2b, 0xe6), Buffer.of(0x9c), Buffer.of(0xac)];
  const says = [...bytesOf('é🙂'), ...split, Buffer.of(0x80), ...bytesOf('-EN!'), Buffer.of(0xc4)];
  const ask = await serve({ says: [...says, END] });
  for (const sampling of [{}, { temperature: 1 }, { temperature: 1, seed: 3 }]) {
    for (let max_tokens = 1; max_tokens <= says.length + 1; max_tokens++) {
      const text = Buffer.concat(says.slice(0, max_tokens)).toString();
      const finish = max_tokens > says.length ? 'stop' : 'length';
      expect(await ask({ ...sampling, max_tokens, stop: '-END' })).toEqual([text, finish, max_tokens]);
    }
  }
  expect(await ask({ stop: '-EN' })).toEqual(['é🙂+本\ufffd', 'stop', 13]);
  expect((await ask({ stop: '+' })).slice(0, 2)).toEqual(['é🙂', 'stop']);
});

it('keeps the reply of an older llama-server, which fails at a stray byte', async () => {
  // As b9222 answers for a model that says P, 0x80 and !.
  const failure = (text: string) => JSON.stringify({ error: { message: `Failed to parse input at pos 0: ${text}` } });
  const first = JSON.stringify({ content: 'P', tokens: [80], stop: false, tokens_predicted: 1 });
  const fetch: Endpoint['fetch'] = (path, { json }) => {
    const { content, prompt, stream } = json as { content: string; prompt: number[]; stream?: boolean };
    if (path === '/tokenize') return Promise.resolve(Response.json({ tokens: [...Buffer.from(content)] }));
    if (stream) return Promise.resolve(new Response(`data: ${first}\n\ndata: ${failure('P\ufffd')}\n\n`));
    return Promise.resolve(new Response(failure(prompt.at(-1) === 80 ? '\ufffd!' : 'P\ufffd!'), { status: 500 }));
  };
  const params = resolveGenerationParams({}, { tokens: 2048, limitedBy: '' });
  const pieces: string[] = [];
  const reply = { text: 'P\ufffd!', finish_reason: 'stop', input_tokens: 1, output_tokens: 4 };
  for (const more of [{}, { count: 2 }, { onText: (text: string) => pieces.push(text) }]) {
    const replies = await new LlamaServer().complete({ fetch }, { prompt: [81], params, prompt_cache: true, ...more });
    expect(replies).toMatchObject(Array(more.count ?? 1).fill(reply));
  }
  expect(pieces).toEqual(['P', '\ufffd!']);
});
