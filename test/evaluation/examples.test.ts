import { expect, test } from 'vitest';
import { readExamples } from '../../domain/evaluation/example-file.js';

const jsonl = (...rows: object[]) => rows.map((row) => JSON.stringify(row)).join('\n');
const read = (text: string, reading = {}) => readExamples(() => [Buffer.from(text)], 'set.file', reading);
const examplesIn = async (text: string, reading = {}) =>
  (await read(text, reading)).examples.map(({ json }) => JSON.parse(json));

const user = { role: 'user', content: 'It crashes.' };
const assistant = { role: 'assistant', content: 'bug' };
const PLAIN = { system: '', messages: [user], tools: [], expected: 'bug' };

const SHAPES = {
  messages: [jsonl({ messages: [user, assistant] })],
  'prompt and completion': [jsonl({ prompt: 'It crashes.', completion: 'bug' })],
  "TRL's chats as prompt and completion": [jsonl({ prompt: [user], completion: [assistant] })],
  'Alpaca, as an array': [
    JSON.stringify([{ instruction: 'It crashes.', input: '', output: 'bug', text: 'All of it' }], null, 2),
  ],
  ShareGPT: [
    jsonl({
      conversations: [
        { from: 'human', value: 'It crashes.' },
        { from: 'gpt', value: 'bug' },
      ],
    }),
  ],
  CSV: ['text,label\nIt crashes.,bug\n'],
  "a spreadsheet's CSV": ['\ufeffHeld out;\r\n\r\nPrompt ;ANSWER\r\nIt crashes.;bug\r\n;\r\n'],
  'CSV with named columns': [
    'Id,Ticket body,Team,text\n7,It crashes.,bug,x\n',
    { input: 'ticket body', expected: 'Team' },
  ],
};

test.each(Object.keys(SHAPES))('reads %s', async (shape) => {
  expect(await examplesIn(...SHAPES[shape])).toEqual([PLAIN]);
});

test("keeps a system message, earlier turns, Alpaca's input and an expected call", async () => {
  const tools = [{ type: 'function', function: { name: 'route', parameters: { type: 'object' } } }];
  const tool_calls = [{ type: 'function', function: { name: 'route', arguments: '{"team": "bug"}' } }];
  const messages = [
    { role: 'system', content: 'Sort.' },
    user,
    assistant,
    user,
    { role: 'assistant', content: null, tool_calls },
  ];
  expect(await examplesIn(jsonl({ messages, tools }), { system: 'Unused' })).toEqual([
    {
      system: 'Sort.',
      messages: [user, assistant, user],
      tools: [tools[0].function],
      expected: '',
      expected_calls: [{ name: 'route', arguments: { team: 'bug' } }],
    },
  ]);
  expect(
    await examplesIn(jsonl({ instruction: 'Add.', input: '0 + 0', output: 0 }), { system: 'Be brief.' }),
  ).toMatchObject([{ system: 'Be brief.', messages: [{ content: 'Add.\n\n0 + 0' }], expected: '0' }]);
});

test('names each bad row by its line', async () => {
  const good = { prompt: 'a', completion: 'b' };
  const text = `${jsonl(good, { prompt: 'a', completion: '' }, { messages: [{ role: 'robot' }] })}\n\n{"prompt": \n${jsonl({ messages: [assistant] })}`;
  const { message } = await read(text).catch((error) => error);
  expect(
    message
      .match(/line \d+/gi)
      .join()
      .toLowerCase(),
  ).toBe('line 2,line 3,line 5,line 6');
  expect(message).toContain('its completion is empty');
});

test('does not guess between two columns', async () => {
  await expect(read('prompt,answer,label\na,b,c')).rejects.toThrow(
    'both answer and label. Choose one with --expected-column',
  );
  await expect(read('Body,Team\na,b')).rejects.toThrow('--input-column');
});

test('picks the scorer that suits every answer', async () => {
  const scorerFor = async (...answers: unknown[]) =>
    (await read(jsonl(...answers.map((answer) => ({ prompt: 'a', answer }))))).scorer;
  expect(await scorerFor('1,200', -3.5)).toBe('number');
  expect(await scorerFor('{"a": 1}', { b: 2 })).toBe('json');
  expect(await scorerFor('bug', '7')).toBe('normalized');
  expect(await scorerFor('bug', 'It is a bug in the app, I think.')).toBe('f1');
  expect(await scorerFor(undefined)).toBeNull();
});

test('mixes a file that is sorted by label, alike however it is sorted', async () => {
  const rows = Array.from({ length: 200 }, (_, at) => ({
    prompt: `Ticket ${at}`,
    label: at < 100 ? 'bug' : 'billing',
  }));
  const bugs = (await examplesIn(jsonl(...rows))).slice(0, 40).filter(({ expected }) => expected === 'bug');
  expect(Math.abs(bugs.length - 20)).toBeLessThan(8);
  expect((await read(jsonl(...rows.toReversed()))).digest).toBe((await read(jsonl(...rows))).digest);
});
