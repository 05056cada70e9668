import { describe, expect, it } from 'vitest';
import Vllm from '../../../adapters/engine/vllm/index.js';
import type { Endpoint } from '../../../adapters/runtime/runtime.js';
import { resolveGenerationParams } from '../../../domain/inference/generation.js';
import { hardwareClass } from '../../../domain/capacity/hardware.js';

const vllm = new Vllm();
const params = resolveGenerationParams({ top_p: 0.9 }, { tokens: 2048, limitedBy: '' });
const request = { prompt: [5, 6, 7], params, prompt_cache: true };
const usage = { prompt_tokens: 3, completion_tokens: 4, prompt_tokens_details: { cached_tokens: 2 } };
const piece = (text: string, finish_reason: string | null = null) => ({ choices: [{ text, finish_reason }] });
const events = (...all: unknown[]) =>
  all.map((data) => `data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`).join('');

/** Gives every request the same answer, in the shape that vLLM's source has. */
function answering(body: unknown, status = 200) {
  const asked: { path: string; json: Record<string, unknown> }[] = [];
  const fetch: Endpoint['fetch'] = (path, { json }) => {
    asked.push({ path, json: json as Record<string, unknown> });
    return Promise.resolve(new Response(typeof body === 'string' ? body : JSON.stringify(body), { status }));
  };
  return { asked, fetch };
}

describe('the service', () => {
  const service = { name: 'a', owner: 'a_v1', artifact_uri: 's3://b/c', context_tokens: 1088, slots: 64 };

  it("spans the class's GPUs, and gives its arguments the last word", () => {
    const hardware = { name: 'big', ...hardwareClass.parse({ engine: 'vllm', gpus: 4, args: ['--dtype', 'half'] }) };
    const { args, env } = vllm.serviceSpec({ ...service, hardware });
    expect(args.join(' ')).toMatch(
      /^serve \{artifact\} .*--max-model-len 1088 --max-num-seqs 64 --tensor-parallel-size 4 .* --dtype half$/,
    );
    expect(args).not.toContain('--trust-remote-code');
    expect(env).toMatchObject({ HF_HUB_OFFLINE: '1', VLLM_NO_USAGE_STATS: '1', VLLM_MAX_STOP_STRINGS: '67' });
    expect(env).toMatchObject({ VLLM_MAX_TOKENIZE_TOKENS: '0' });
  });

  it.each([
    ['the planned cache, and spare blocks', {}, {}, 5000 + 512],
    ['one whole context at least', { cache: 10 }, {}, 1088 + 512],
    ['twice as much in 32 bits', {}, { args: ['--dtype', 'float32'] }, 2 * (5000 + 512)],
    ['a gigabyte if the headers give no size', { cache: null, bytes_per_token: null }, {}, 1e6],
    ['no size if the class has its own', {}, { args: ['--gpu-memory-utilization=0.4'] }, NaN],
    ['no size over several GPUs', {}, { gpus: 2 }, NaN],
  ])('is given, beside other engines, %s', (_, memory, given, kilobytes) => {
    const hardware = { name: 'a', ...hardwareClass.parse({ engine: 'vllm', ...given }) };
    const shared_memory = { cache: 5e6, bytes_per_token: 1000, ...memory };
    const args = vllm.serviceSpec({ ...service, hardware, shared_memory }).args.join(' ');
    expect(Number(/--kv-cache-memory-bytes (\d+) --gpu-memory-utilization 0.01/.exec(args)?.[1]) / 1000).toBe(
      kilobytes,
    );
  });

  it('takes all of a GPU that is its own', () => {
    expect(vllm.serviceSpec(service).args.join(' ')).not.toContain('memory');
  });

  it('pools for a model that scores', () => {
    expect(vllm.serviceSpec({ ...service, pooling: 'last' }).args.join(' ')).toMatch(/size 1 --runner pooling/);
  });

  it('is loaded on an empty 200, and not once its engine has died', async () => {
    expect([await vllm.isLoaded(answering('')), await vllm.isLoaded(answering('', 503))]).toEqual([true, false]);
  });
});

describe('a completion', () => {
  it('leaves no sampling value to the engine', async () => {
    const endpoint = answering({ ...piece('Hi', 'stop'), usage });
    expect(await vllm.complete(endpoint, request)).toEqual([
      { text: 'Hi', finish_reason: 'stop', input_tokens: 3, output_tokens: 4, cached_tokens: 2 },
    ]);
    expect(endpoint.asked[0]).toEqual({
      path: '/v1/completions',
      json: {
        prompt: [5, 6, 7],
        add_special_tokens: false,
        n: 1,
        max_tokens: 64,
        temperature: 1,
        top_p: 0.9,
        top_k: 40,
        min_p: 0,
        presence_penalty: 0,
        frequency_penalty: 0,
        repetition_penalty: 1,
        stop: ['\n'],
        ignore_eos: false,
        skip_special_tokens: true,
      },
    });
  });

  it('stops at an end token by its id, and at a spelling that is no token by its text', async () => {
    const endpoint = answering({ ...piece('Hi', 'stop'), usage });
    const fetch: Endpoint['fetch'] = (path, options) => {
      const { prompt } = options.json as { prompt: unknown };
      const tokenizer = answering({ tokens: prompt === '<|eot|>' ? [9] : [1, 2] });
      return (path === '/tokenize' ? tokenizer : endpoint).fetch(path, options);
    };
    await vllm.complete({ fetch }, { ...request, end_tokens: ['<|eot|>', '<END>'] });
    expect(endpoint.asked[0]!.json).toMatchObject({ stop_token_ids: [9], stop: ['\n', '<END>'] });
  });

  it("tokenizes a model's end tokens once, and another model's again", async () => {
    const endpoint = answering({ ...piece('Hi', 'stop'), usage, tokens: [9] });
    const one = {};
    for (const model of [one, one, {}]) await vllm.complete(endpoint, { ...request, model, end_tokens: ['<|eot|>'] });
    expect(endpoint.asked.map(({ path, json }) => json.stop_token_ids ?? path)).toEqual([
      '/tokenize',
      [9],
      [9],
      '/tokenize',
      [9],
    ]);
  });

  it('for a measurement has a salt of its own, and does not stop', async () => {
    const endpoint = answering({ ...piece('Hi', 'length'), usage });
    for (let i = 0; i < 2; i++) await vllm.complete(endpoint, { ...request, prompt_cache: false, ignore_end: true });
    const [first, second] = endpoint.asked.map(({ json }) => json);
    expect(first).toMatchObject({ cache_salt: expect.any(String), stop: [], ignore_eos: true });
    expect(second!.cache_salt).not.toBe(first!.cache_salt);
  });

  it('samples several in one request, and counts the tokens of each', async () => {
    const choices = [[1], [1, 2, 3]].map((token_ids) => ({ text: 'a', finish_reason: 'stop', token_ids }));
    const endpoint = answering({ choices, usage });
    const replies = await vllm.complete(endpoint, { ...request, count: 2 });
    expect([endpoint.asked[0]!.json.n, replies.map(({ output_tokens }) => output_tokens)]).toEqual([2, [1, 3]]);
  });

  it('streams its text, and counts by the usage', async () => {
    const pieces: string[] = [];
    const endpoint = answering(
      events(piece(''), piece('A b'), piece(' c', 'length'), { choices: [], usage }, '[DONE]'),
    );
    const [reply] = await vllm.complete(endpoint, { ...request, onText: (text) => pieces.push(text) });
    expect([pieces, reply.text, reply.output_tokens]).toEqual([['A b', ' c'], 'A b c', 4]);
    expect(endpoint.asked[0]!.json).toMatchObject({ stream: true, stream_options: { include_usage: true } });
  });

  it.each([
    ['an error inside a 200', events(piece('A'), { error: { message: 'CUDA error' } }, '[DONE]'), /CUDA error/],
    ['a stream that is cut off', events(piece('A', 'length')), /broke off/],
    ['a stream with no finish', events(piece('A'), { choices: [], usage }, '[DONE]'), /broke off/],
    ['an aborted reply', events(piece('A', 'abort'), { choices: [], usage }, '[DONE]'), /broke off/],
  ])('fails on %s', async (_, body, says) => {
    await expect(vllm.complete(answering(body), { ...request, onText: () => {} })).rejects.toThrow(says);
  });

  it("passes on a refusal in vLLM's words", async () => {
    const refused = vllm.complete(answering({ error: { message: 'too long' } }, 400), request);
    await expect(refused).rejects.toMatchObject({
      message: expect.stringMatching(/400: too long/),
      unavailable: false,
    });
  });
});

it('asks for logits, and puts them in the order of the prompts', async () => {
  const endpoint = answering({ data: [1, 0].map((index) => ({ index, probs: [index - 3] })) });
  expect(await vllm.pool(endpoint, [[1], [2]])).toEqual([[-3], [-2]]);
  expect(endpoint.asked[0]).toMatchObject({ path: '/classify', json: { input: [[1], [2]], use_activation: false } });
});
