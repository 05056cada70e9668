import { once } from 'node:events';
import { describe, expect, it, vi } from 'vitest';
import type { Turn } from '../profile/stand-in.js';
import { metricsAt } from '../support/metrics.js';
import { until } from '../support/until.js';
import { openSite, saying } from './site.js';

const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
const messages = [{ role: 'user', content: 'Hello' }] as const;

async function readAll(stream) {
  const chunks = [];
  for await (const chunk of await stream) chunks.push(chunk);
  return chunks;
}

it('tells an unknown model from one that is not deployed', async () => {
  const { api, openai, submit } = await openSite();
  await expect(api.chat('nothing', hello)).rejects.toMatchObject({ status: 404, code: 'not_found' });
  await expect(openai.chat.completions.create({ model: 'nothing', messages, stream: true })).rejects.toMatchObject({
    status: 404,
    code: 'model_not_found',
    param: 'model',
    type: 'invalid_request_error',
  });
  await expect(api.chat((await submit()).id, hello)).rejects.toMatchObject({
    status: 409,
    message: expect.stringMatching(/is pending/),
  });
});

describe.each([
  [
    'a plain-text 503',
    ({ response }) => response.writeHead(503).end('no healthy upstream'),
    503,
    /503: no healthy upstream/,
  ],
  ['a dropped connection', ({ response }) => response.destroy(), 503, /did not answer \(other side closed/],
  [
    'an error inside a 200',
    ({ response }) => response.end('data: {"error":{"message":"out of memory"}}\n\n'),
    502,
    /out of memory/,
  ],
])('%s', (_, answer, status, says) => {
  it.each([false, true])('is a clean error with its cause (stream: %s)', async (stream) => {
    const { openai, deploy, askForRepair } = await openSite();
    const model = await deploy(answer);
    await expect(openai.chat.completions.create({ model, messages, stream })).rejects.toMatchObject({
      status,
      type: 'server_error',
      message: expect.stringMatching(says),
    });
    expect(askForRepair.mock.calls).toEqual(status === 503 ? [[model]] : []);
  });
});

it('asks for a repair again if the workflow could not take the first request', async () => {
  const { openai, deploy, askForRepair } = await openSite();
  const model = await deploy(({ response }) => response.destroy());
  askForRepair.mockResolvedValueOnce(false);
  await until('it has asked twice', async () => {
    await openai.chat.completions.create({ model, messages }).catch(() => undefined);
    return askForRepair.mock.calls.length === 2;
  });
});

it.each([
  ['an error', ({ event, response }) => (event({ error: { message: 'CUDA error' } }), response.end()), /CUDA error/],
  ['no last event', ({ response }) => response.end(), /broke off/],
])('ends a stream that meets %s with the cause', async (_, end, says) => {
  const { api, openai, deploy } = await openSite();
  const model = await deploy((turn) => (turn.token('Half'), end(turn)));
  await expect(readAll(openai.completions.create({ model, prompt: 'a', stream: true }))).rejects.toThrow(says);
  const pieces = [];
  await expect(api.chat(model, hello, { onText: (text) => pieces.push(text) })).rejects.toThrow(says);
  expect(pieces).toEqual(['Half']);
});

it('queues in order to a bound, then answers 429, and holds up no other model', async () => {
  const { api, openai, deploy, gateway } = await openSite({ gateway: { max_queue: 2 } });
  const turns: Turn[] = [];
  const slow = await deploy((turn) => turns.push(turn), { slots: 1 });
  const quick = await deploy(saying('Quick'));
  const leaving = new AbortController();
  const waiting = [];
  for (const [index, signal] of [undefined, leaving.signal, undefined].entries()) {
    waiting.push(api.chat(slow, { ...hello, seed: index }, { signal }).catch(() => 'left'));
    await until('it has arrived', () => gateway.directory.routeOf(slow)?.lane.users === index + 1);
  }
  const refused = await openai.chat.completions.create({ model: slow, messages }).catch((error) => error);
  expect([refused.status, refused.type, refused.headers.get('retry-after')]).toEqual([429, 'rate_limit_error', '1']);
  expect((await api.chat(quick, hello)).model_output).toBe('Quick');

  leaving.abort();
  await until('its place is free', () => gateway.directory.routeOf(slow)!.lane.users === 2);
  waiting.push(api.chat(slow, { ...hello, seed: 3 }));
  for (let index = 0; index < 3; index++) {
    const turn = await until('its turn has come', () => turns[index]);
    expect(turns).toHaveLength(index + 1);
    saying('Slow')(turn);
  }
  await Promise.all(waiting);
  expect(turns.map(({ body }) => body.seed)).toEqual([0, 2, 3]);
});

it.each([false, true])("closes the engine's connection when the client leaves (stream: %s)", async (stream) => {
  const { openai, deploy, askForRepair } = await openSite();
  const turns: Turn[] = [];
  const model = await deploy((turn) => (turns.push(turn), stream && turn.token()));
  const leaving = new AbortController();
  const asking = openai.chat.completions.create({ model, messages, stream }, { signal: leaving.signal });
  const ended = (stream ? readAll(await asking) : asking).catch(() => undefined);
  const { response } = await until('the engine has it', () => turns[0]);
  leaving.abort();
  await Promise.all([once(response, 'close'), ended]);
  expect([response.writableEnded, askForRepair.mock.calls]).toEqual([false, []]);
});

it('counts a request for several replies as that many slots', async () => {
  const { openai, deploy } = await openSite({ gateway: { max_queue: 0 } });
  const turns: Turn[] = [];
  const model = await deploy((turn) => turns.push(turn));
  const asking = openai.completions.create({ model, prompt: 'a', n: 3 }).catch(() => undefined);
  await until('the engine has it', () => turns[0]);
  await expect(openai.completions.create({ model, prompt: 'a', n: 2 })).rejects.toMatchObject({ status: 429 });
  turns[0]!.response.end();
  await asking;
});

it('names the first faults of a large body, and no more', async () => {
  const { api } = await openSite();
  const chat_history = Array(1999).fill({});
  const faultsOf = (asking) => asking.catch(({ faults }) => faults.map(({ key }) => key));
  expect(await faultsOf(api.predict('a', Array(30).fill({ chat_history })))).toEqual([
    'inputs.0.chat_history.0.sender',
    'inputs.0.chat_history.0.message',
  ]);
  const strange = Object.fromEntries(chat_history.map((_, index) => [`key${index}`, 0]));
  expect(await faultsOf(api.chat('a', { ...hello, ...strange }))).toHaveLength(31);
});

it('gives up on an engine that hangs', async () => {
  const { api, deploy } = await openSite({ gateway: { request_timeout: '50ms' } });
  await expect(api.chat(await deploy(() => {}), hello)).rejects.toMatchObject({ status: 504, code: 'timeout' });
});

it('sends a request again if the engine had closed its kept connection, but only once', async () => {
  const { api, deploy } = await openSite();
  let tries = 0;
  await expect(api.chat(await deploy((turn) => (tries++, turn.response.destroy())), hello)).rejects.toThrow(
    /other side closed/,
  );
  expect(tries).toBe(2);
  const id = await deploy((turn) => (turn.number === 1 ? turn.response.destroy() : saying('Again')(turn)));
  expect((await api.chat(id, hello)).model_output).toBe('Again');
});

it('refuses what is past a limit, or cannot be done, before the engine sees it', async () => {
  const { api, openai, deploy } = await openSite();
  const turns = [];
  const model = await deploy((turn) => turns.push(turn));
  const asking = (rest) => openai.chat.completions.create({ model, messages, ...rest });
  for (const [rest, param] of [
    [{ messages: Array(10_001).fill(messages[0]) }, 'messages'],
    [{ best_of: 17 }, 'best_of'],
    [{ tools: [{ type: 'custom', custom: { name: 'f' } }] }, 'tools.0.type'],
    [{ guided_choice: ['yes', 'no'] }, 'guided_choice'],
    [{ messages: [{ role: 'user', content: [{ type: 'image_url' }] }] }, expect.stringMatching(/^messages.0.content/)],
    [{ best_of: 2 }, null],
  ]) {
    await expect(asking(rest)).rejects.toMatchObject({ status: 400, param });
  }
  await expect(api.chat(model, { ...hello, memory: 'x'.repeat(1.1e6) })).rejects.toThrow(/limit is 1 MiB/);
  await expect(openai.completions.create({ model, prompt: 'x'.repeat(1025) })).rejects.toMatchObject({
    status: 400,
    code: 'context_length_exceeded',
  });
  expect(turns).toEqual([]);
});

it("sends every parameter, a request's over the submission's, and within its lengths", async () => {
  const { openai, deploy } = await openSite();
  const turns: Turn[] = [];
  const model = await deploy((turn) => (turns.push(turn), saying(' ', ' Hi', ' you')(turn)));
  const harmless = { tools: [], logprobs: false, user: 'u', response_format: { type: 'text' }, top_p: null };
  const stream = openai.chat.completions.stream({
    model,
    messages,
    temperature: 0.5,
    max_tokens: 9999,
    stop: 'END',
    ...harmless,
  });
  expect((await stream.finalMessage()).content).toBe('Hi you');
  expect(turns[0]!.body).toMatchObject({
    temperature: 0.5,
    top_p: 1,
    min_p: 0,
    top_k: 40,
    presence_penalty: 0,
    frequency_penalty: 0,
    repeat_penalty: 1,
    mirostat: 0,
    n_predict: 64,
    stop: ['\n', 'END'],
  });
});

it('keeps an unscored model from an alias, under a minimum', async () => {
  const { api, deploy } = await openSite({ safety: { minimum: 0.9 } });
  await expect(api.setAlias('production', await deploy(saying('a')))).rejects.toThrow(/no family-friendly score/);
  expect(await api.listAliases()).toEqual([]);
});

it('serves the figures of the gateway while the database is down', async () => {
  const site = await openSite();
  const model = await site.deploy(saying('Hi'));
  await site.gateway.catchUp();
  vi.spyOn(site.records.monitoring, 'census').mockRejectedValue(new Error('down'));
  const metrics = await metricsAt(site.url, site.apiKey);
  expect(metrics).toMatchObject({ slipway_records_up: 0, [`slipway_gateway_in_flight{submission_id="${model}"}`]: 0 });
  expect(Object.keys(metrics)).not.toContain('slipway_paused');
});
