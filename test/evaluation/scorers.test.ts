import { expect, test } from 'vitest';
import { scorer } from '../../domain/evaluation/scorer.js';
import { scoreOf } from '../../inference/evaluation/score.js';

const scored = (given: unknown, expected: unknown, answer: object) =>
  scoreOf(
    { scorer: scorer.parse(given) },
    { messages: [], ...(typeof expected === 'string' ? { expected } : expected) },
    answer,
    new AbortController().signal,
  );

test.each([
  ['exact', 'bug', ' bug\n', 1],
  ['exact', 'bug', 'Bug', 0],
  ['normalised', 'bug', '**Bug.**', 1],
  ['normalized', 'C#', 'c', 0],
  ['normalized', 'C++', 'c', 0],
  ['normalized', '-5', '5', 0],
  ['normalized', 'A-', 'A', 0],
  ['number', '12345678901', '12345678902', 0],
  ['normalized', '5%', '5', 0],
  ['normalized', 'bug', 'not a bug', 0],
  ['contains', 'bug', 'It is a BUG.', 1],
  ['contains', 'bug', 'Try to debug it', 0],
  ['contains', '東京', '答えは東京です', 1],
  ['number', '1200', 'So 3 × 400 = $1,200.00.', 1],
  ['number', '-3', 'It is 3', 0],
  ['number', '3', 'I do not know', 0],
  ['number:0.01', '3.14', '3.1416', 1],
  ['regex', '^b.g$', 'bug', 1],
  ['regex:Team: (\\w+)', 'bug', 'Team: Bug, I think', 1],
  ['regex:Team: (\\w+)', 'bug', 'Team: billing, not bug', 0],
  ['regex:^\\d+$', 'unused', '12', 1],
  ['valid_json', '', '{"a": 1,}', 0],
  ['valid_json', '', '[1]', 1],
  ['json', '{"a": 1, "b": [2]}', '{"b":[2],"a":1.0}', 1],
  ['json', '{"a": 1}', '{"a": 1, "b": 2}', 0],
  ['json:a.b', '{"a": {"b": 1}, "c": 1}', '{"a": {"b": 1}}', 1],
  ['json:misspelt', '{"a": 1}', '{"a": 1}', 0],
  [{ type: 'json_schema', schema: { required: ['a'] } }, '', '{"b": 1}', 0],
  [{ type: 'json_schema', schema: { required: ['a'] } }, '', '{"a": 1}', 1],
  ['f1', 'the app is very slow', 'The app crashes', 0.5],
])('%j of %j and %j is %d', async (name, expected, text, score) => {
  expect(await scored(name, expected, { text })).toEqual({ score });
});

test('calls match in any order, and none may be added', async () => {
  const [oslo, rome] = ['Oslo', 'Rome'].map((city) => ({ name: 'weather', arguments: { city } }));
  const score = async (expected_calls, calls) =>
    (await scored('tool_call', { expected_calls }, { text: '', calls })).score;
  expect([await score([oslo, rome], [rome, oslo]), await score(undefined, undefined)]).toEqual([1, 1]);
  expect([
    await score([oslo, rome], [oslo, oslo]),
    await score(undefined, [oslo]),
    await score([oslo], undefined),
  ]).toEqual([0, 0, 0]);
});

test('in a set that has both, a text does not stand for a call, nor a call for a text', async () => {
  const [calls, others] = ['Oslo', 'Rome'].map((city) => [{ name: 'weather', arguments: { city } }]);
  expect(await scored('f1', { expected: '', expected_calls: calls }, { text: '', calls })).toEqual({ score: 1 });
  expect(await scored('f1', { expected: '', expected_calls: calls }, { text: '', calls: others })).toEqual({
    score: 0,
  });
  expect(await scored('f1', 'Sunny', { text: 'Sunny', calls })).toEqual({ score: 0 });
});

test('an answer that was cut off is never right, and a pattern that runs away is a failure', async () => {
  expect(await scored('contains', 'bug', { text: 'bug', cut_at: 1 })).toEqual({
    failure: expect.stringContaining('cut off'),
  });
  expect(await scored('regex:^(a+)+$', '', { text: `${'a'.repeat(60)}!` })).toMatchObject({
    failure: expect.stringContaining('takes over'),
  });
});

test('a decimal comma is not read as two numbers', async () => {
  expect(await scored('number', '2,5', { text: '5' })).toEqual({ failure: expect.stringContaining('decimal comma') });
});

test('an option that a scorer lacks or does not use is refused', () => {
  for (const given of ['exact:5', 'judge:model', 'http', 'regex:(', 'bleu'])
    expect(scorer.safeParse(given).success, given).toBe(false);
});
