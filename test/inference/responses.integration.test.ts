import { createOpenAI } from '@ai-sdk/openai';
import { generateText, stepCountIs, streamText, tool } from 'ai';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { scratchFolder } from '../checkpoint/harness.js';
import { makeScripted } from '../support/scripted.js';
import { CALLER, THINKER, WEATHER } from './scripts.js';
import { openSite } from './site.js';

const root = scratchFolder();
const { openai, url, apiKey, serve, serving } = await openSite({}, afterAll);
const tools = [{ type: 'function', ...WEATHER.function }];
const input = 'Do I need a coat?';
let thinker: string;
let caller: string;

beforeAll(async () => {
  thinker = await serve(await makeScripted(root, THINKER));
  caller = await serve(await makeScripted(root, CALLER));
});

/** The text that the engine was last given. */
function watchPrompts() {
  const spy = vi.spyOn(serving.engines['llama.cpp'], 'chatPrompt');
  onTestFinished(() => spy.mockRestore());
  return async () => (await spy.mock.results.at(-1)!.value).text;
}

test('gives the same items whole and streamed', async () => {
  const gist = ({ status, output, usage }) => ({
    status,
    items: output.map((item) => [item.type, (item.arguments ?? (item.content ?? item.summary)[0].text).trim()]),
    usage: [usage.input_tokens, usage.output_tokens, usage.output_tokens_details.reasoning_tokens],
  });
  const ask = async (request: object) => {
    const whole = gist(await openai.responses.create({ input, temperature: 0, ...request }));
    expect(gist(await openai.responses.stream({ input, temperature: 0, ...request }).finalResponse())).toEqual(whole);
    return whole;
  };
  const thought = ['reasoning', 'It may rain.'];
  expect(await ask({ model: thinker })).toMatchObject({
    status: 'completed',
    items: [thought, ['message', 'Take a coat now.']],
  });
  expect((await ask({ model: caller, tools })).items).toEqual([
    thought,
    ['function_call', '{"city": "Oslo"}'],
    ['function_call', '{"city": "Rome"}'],
  ]);
  expect(await ask({ model: thinker, max_output_tokens: 6 })).toMatchObject({
    status: 'incomplete',
    items: [thought, ['message', 'Take']],
  });
});

test('takes its own items back, with their results', async () => {
  const lastPrompt = watchPrompts();
  const { output } = await openai.responses.create({ model: caller, input, tools });
  const results = output
    .slice(1)
    .map(({ call_id }, at) => ({ type: 'function_call_output', call_id, output: `Sleet ${at}` }));
  await openai.responses.create({
    model: caller,
    tools,
    instructions: 'Be brief.',
    input: [{ role: 'user', content: input }, ...output, ...results],
  });
  expect(await lastPrompt()).toMatch(/Be brief.*a coat.*may rain.*Oslo.*Rome.*Sleet 0.*Sleet 1/s);
});

test('refuses what needs stored state or tools of its own, and cuts history only if asked', async () => {
  const refusal = (request: object) =>
    openai.responses.create({ model: thinker, input, ...request }).catch((error) => error);
  expect(await refusal({ previous_response_id: 'resp_1' })).toMatchObject({
    status: 400,
    param: 'previous_response_id',
  });
  expect(await refusal({ input: [{ type: 'item_reference', id: 'msg_1' }] })).toMatchObject({
    status: 400,
    param: 'input.0',
  });
  expect(await refusal({ tools: [{ type: 'web_search' }] })).toMatchObject({ status: 400, param: 'tools.0.type' });

  const lastPrompt = watchPrompts();
  const turns = Array.from({ length: 41 }, (_, at) => ({
    role: at % 2 ? 'assistant' : 'user',
    content: `#${at}${'~'.repeat(90)}`,
  }));
  expect(await refusal({ input: turns })).toMatchObject({ code: 'context_length_exceeded' });
  expect(await refusal({ input: turns, instructions: 'Be brief.', truncation: 'auto' })).toMatchObject({
    truncated: true,
    status: 'completed',
  });
  expect(await lastPrompt()).toMatch(/Be brief.<\|im_end\|>\n<\|im_start\|>user\n#[23]\d~.*#40/s);
});

test.each([generateText, streamText])(
  "carries a conversation of Vercel's AI SDK, which sends items back as ids",
  async (run) => {
    const lastPrompt = watchPrompts();
    const provider = createOpenAI({ baseURL: `${url}/v1`, apiKey });
    const weather = tool({ inputSchema: z.object({ city: z.string() }), execute: ({ city }) => `Sleet in ${city}` });
    const called = await run({ model: provider(caller), prompt: input, tools: { weather }, stopWhen: stepCountIs(2) });
    expect(await called.steps).toHaveLength(2);
    expect(await lastPrompt()).toMatch(/may rain.*Oslo.*Rome.*Sleet in Oslo.*Sleet in Rome/s);

    const first = await run({ model: provider(thinker), prompt: input });
    expect([await first.text, (await first.reasoningText)?.trim()]).toEqual(['Take a coat now.', 'It may rain.']);
    const messages = [
      { role: 'user', content: input },
      ...(await first.response).messages,
      { role: 'user', content: 'Why?' },
    ];
    expect(await (await run({ model: provider(thinker), messages })).text).toBe('Take a coat now.');
    expect(await lastPrompt()).toMatch(/a coat\?.*Take a coat now.*Why\?/s);
  },
);
