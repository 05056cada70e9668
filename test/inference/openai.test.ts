import { describe, expect, test } from 'vitest';
import { parserNamesFor } from '../../adapters/engine/vllm/parsers.js';
import { resolveLengths } from '../../domain/inference/lengths.js';
import type { Turn } from '../profile/stand-in.js';
import { THINKER, WEATHER } from './scripts.js';
import { openSite, saying } from './site.js';

const messages = [{ role: 'user', content: 'Hello' }];
const OPEN = { lengths: resolveLengths({}, { scoring: null }, { tokens: 8192 }), chosen_stops: [] };

/** The stand-in's tokens are bytes. */
async function siteWith(facts: object) {
  const site = await openSite();
  const seen = [];
  const answer = (turn: Turn) => (seen.push(turn.body), saying('Hi')(turn));
  const model = await site.deploy(answer, facts);
  const chat = (request: object = {}) => site.openai.chat.completions.create({ model, messages, ...request });
  return { ...site, model, chat, last: () => seen.at(-1) };
}

describe('a submission that sets no limits', () => {
  test('has its whole context on /v1', async () => {
    const { openai, model, chat, last } = await siteWith(OPEN);
    expect(await openai.models.retrieve(model)).toMatchObject({ context_length: 8192, max_model_len: 8192 });
    await chat({ max_tokens: 500 });
    expect(last().n_predict).toBe(500);
    const ticket = [{ role: 'user', content: `Refund me. ${'~'.repeat(5000)}` }];
    expect(await chat({ messages: ticket })).not.toHaveProperty('truncated');
    expect([Buffer.from(last().prompt).includes('Refund me.'), last().prompt.length + last().n_predict]).toEqual([
      true,
      8192,
    ]);
    await expect(chat({ messages: ticket, max_tokens: 4000 })).rejects.toMatchObject({
      status: 400,
      code: 'context_length_exceeded',
    });
    await expect(chat({ messages: [...ticket, ...ticket] })).rejects.toMatchObject({ code: 'context_length_exceeded' });
  });

  test("ends a turn at its formatter's line break, but not a completion or JSON", async () => {
    const { openai, model, chat, last } = await siteWith(OPEN);
    await chat();
    expect(last().stop).toEqual(['\n']);
    await openai.completions.create({ model, prompt: 'Once' });
    expect(last().stop).toEqual([]);
    await expect(chat({ response_format: { type: 'json_object' } })).rejects.toThrow('does not fit its schema');
    expect(last()).toMatchObject({ stop: [], json_schema: { type: 'object' } });
  });

  test("keeps the usual lengths on Slipway's own route, unless it is asked for more", async () => {
    const { api, model, last } = await siteWith(OPEN);
    const chat_history = [{ sender: 'User', message: '~'.repeat(5000) }];
    expect(await api.chat(model, { chat_history })).toMatchObject({ truncated: true, input_tokens: 1024 });
    expect(last().n_predict).toBe(64);
    const generation_params = { max_input_tokens: 6000, max_output_tokens: 500 };
    expect(await api.chat(model, { chat_history, generation_params })).toMatchObject({ truncated: false });
    expect(last().n_predict).toBe(500);
  });
});

test('a submission that was stored with limits keeps them, but never loses part of its tools', async () => {
  const { openai, model, chat, last } = await siteWith({});
  expect(await chat({ max_tokens: 500, messages: [{ role: 'user', content: '~'.repeat(5000) }] })).toMatchObject({
    truncated: true,
  });
  expect([last().prompt.length, last().n_predict]).toEqual([1024, 64]);
  await openai.completions.create({ model, prompt: 'Once' });
  expect(last().stop).toEqual(['\n']);
  const tools = [{ ...WEATHER, function: { ...WEATHER.function, description: '~'.repeat(900) } }];
  await expect(chat({ tools })).rejects.toMatchObject({ code: 'context_length_exceeded' });
});

test('a field that would change the answer is refused by name, and one that would not is taken', async () => {
  const { chat, last } = await siteWith(OPEN);
  const image = [{ role: 'user', content: [{ type: 'image_url', image_url: { url: 'data:,' } }] }];
  const refused = {
    guided_choice: ['a'],
    min_tokens: 5,
    repetition_penalty: 1.2,
    web_search_options: {},
    modalities: ['audio'],
    functions: [{ name: 'f' }],
    chat_template_kwargs: { persona: 'x' },
    messages: image,
    tools: [{ type: 'function', function: { name: 'f', input_schema: {} } }],
    response_format: { type: 'json_schema', json_schema: { name: 'a', properties: {} } },
  };
  for (const [field, value] of Object.entries(refused)) {
    await expect(chat({ [field]: value }), field).rejects.toMatchObject({
      status: 400,
      param: expect.stringMatching(`^${field}`),
    });
  }
  await chat({
    user: 'u',
    store: true,
    metadata: { a: 'b' },
    min_tokens: null,
    repetition_penalty: 1,
    tools: [],
    top_k: 0,
  });
  expect(last().top_k).toBe(0);
  await chat({ top_p: 0 });
  expect(last().top_k).toBe(1);
});

test("a schema's pattern may have the needless escapes that Python allows", async () => {
  const site = await openSite();
  const model = await site.deploy(saying('"555-1234"'), OPEN);
  const ask = (pattern: string) => {
    const json_schema = { name: 'phone', schema: { type: 'string', pattern } };
    return site.openai.chat.completions.create({
      model,
      messages,
      response_format: { type: 'json_schema', json_schema },
    });
  };
  expect((await ask('^\\d{3}\\-[0-9\\_]+$')).choices[0].message.content).toBe('"555-1234"');
  await expect(ask('^\\d{3}\\.')).rejects.toThrow('breaks pattern');
});

test('when one prompt of a list fails, the engine is let off the others', async () => {
  const site = await openSite();
  const turns: Turn[] = [];
  const model = await site.deploy((turn) => {
    if (turns.push(turn) < 2) return turn.token('Once');
    turn.response.writeHead(400).end('{"error": {"message": "Prompt contains invalid tokens"}}');
  }, OPEN);
  const read = async () => {
    for await (const chunk of await site.openai.completions.create({ model, prompt: ['a', 'b'], stream: true }))
      void chunk;
  };
  await expect(read()).rejects.toThrow('invalid tokens');
  await expect.poll(() => turns[0].response.closed).toBe(true);
});

test('the model is shown a schema only if that describes its fields', async () => {
  const { chat, last } = await siteWith(OPEN);
  const promptWith = async (name: object) => {
    const json_schema = { name: 'reply', schema: { type: 'object', properties: { name } } };
    await chat({ response_format: { type: 'json_schema', json_schema } }).catch(() => undefined);
    return Buffer.from(last().prompt).toString();
  };
  expect(await promptWith({ type: 'string' })).not.toContain('schema');
  expect(await promptWith({ type: 'string', description: 'In capitals' })).toContain('In capitals');
});

test('a chat template that never ends is stopped, while others are answered', async () => {
  const site = await openSite();
  const forEver = '{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}';
  const deploy = (chat_template: string) =>
    site.deploy(saying('Hi'), { ...OPEN, formatter: 'chat_template', model: { chat_template } });
  const slow = await deploy(`{% if messages[0].content == 'Hello' %}${forEver}{% endif %}{{ messages[0].content }}`);
  const quick = await deploy('{{ messages[0].content }}');
  const ask = (model: string) => site.openai.chat.completions.create({ model, messages });
  await ask(quick);

  let stopped = 0;
  const failures = Promise.all([1, 2, 3].map(() => ask(slow).catch((error) => (stopped++, error.message))));
  let answered = 0;
  while (stopped < 3) await ask(quick).then(() => answered++);
  expect(await failures).toEqual(Array(3).fill(expect.stringMatching(/400 .*template fails \(it takes over 1 s/)));
  // Were it to wait for them, it would get at most one answer in between each.
  expect(answered).toBeGreaterThan(6);
});

test("vLLM's parsers are chosen by what a template writes", () => {
  expect(parserNamesFor(THINKER.template)).toEqual({ tools: 'hermes', reasoning: 'qwen3' });
  const tidies =
    "{{ message.content.split('</think>')[-1].replace('<think>', '') }}{% if add_generation_prompt %}A:{% endif %}";
  expect(parserNamesFor(tidies)).toEqual({});
  expect(parserNamesFor(`${tidies}<think>`).reasoning).toBe('qwen3');
  expect(parserNamesFor('{{ tools }}{{ message.tool_calls }}<tool_call><function=').tools).toBe('qwen3_coder');
  expect(parserNamesFor('{{ message.tool_calls }}<tool_call>"arguments"').tools).toBeUndefined();
});
