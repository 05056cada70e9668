import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { ApiError, UnreachableError } from '../../client/api.js';
import { record, slipway, start } from '../cli/support.js';
import { openSite } from '../inference/site.js';
import { until } from '../support/until.js';

const cwd = mkdtempSync(join(tmpdir(), 'slipway-batch-'));
afterAll(() => rmSync(cwd, { recursive: true }));
for (const [name, text] of Object.entries({
  'mes tâches/10.YML': 'model_repo: a/ten',
  'mes tâches/2.yaml': 'model_repo: ../out',
  'mes tâches/._2.yaml': '\0\0',
  'mes tâches/notes.txt': 'mine',
  'only/one.json': '{"model_repo": "a/one"}',
  'out/config.json': '{}',
  'a.yaml': 'model_repo: a/a',
  'b.yaml': 'model_repo: a/b',
  'c.yaml': 'model_repo: a/c',
  'list.yaml': '- &first {model_repo: a/x, quantization: q4_0}\n- {<<: *first, model_repo: a/y}',
  'documents.yaml': '---\nmodel_repo: a/x\n---\nmodel_repo: a/y\n---\n',
  'bad.yaml': '- model_repo: a/b\n- model_repo: a/b\n  formater: chatml',
  'broken.yaml': 'a: [',
  'unknown-class.yaml': 'model_repo: a/b\nhardware: huge',
  'none.json': '[]',
  'many.json': JSON.stringify(Array(1001).fill({ model_repo: 'a/b' })),
})) {
  mkdirSync(dirname(join(cwd, name)), { recursive: true });
  writeFileSync(join(cwd, name), text);
}

const ABC = ['submit', '-f', 'a.yaml', 'b.yaml', 'c.yaml', '--json'];
const accepting = () => ({
  check: vi.fn().mockResolvedValue(undefined),
  submit: vi.fn((request) => Promise.resolve(record({ submission_id: request.model_repo, ...request }))),
});

test.each([
  [
    ['-f', 'mes tâches'],
    [join(cwd, 'out'), 'a/ten'],
  ],
  [['-f', 'only'], ['a/one']],
  [
    ['-f', 'b.yaml', '-f', 'a.yaml', '-f', './b.yaml'],
    ['a/b', 'a/a'],
  ],
  [
    ['-f', 'a.yaml', 'b.yaml', 'only', '-f', 'c.yaml'],
    ['a/a', 'a/b', 'a/one', 'a/c'],
  ],
  [
    ['-f', 'list.yaml'],
    ['a/x', 'a/y'],
  ],
  [
    ['-f', 'documents.yaml', '-f', '-'],
    ['a/x', 'a/y', 'a/piped'],
  ],
  [
    ['-f', 'a.yaml', 'b.yaml', 'out'],
    [join(cwd, 'out'), join(cwd, 'out')],
  ],
  [
    ['c/d', '-f', 'list.yaml'],
    ['c/d', 'c/d'],
  ],
])('%j submits %j, each with the flags', async (argv, repos) => {
  const line = ['submit', ...argv, '--label', 'run=7', '--wait', 'none', '--json'];
  const { code, stdout } = await slipway(line, { client: accepting(), cwd, stdin: 'model_repo: a/piped' });
  expect(JSON.parse(stdout)).toMatchObject(repos.map((model_repo) => ({ model_repo, labels: { run: '7' } })));
  expect(code).toBe(0);
});

test.each([
  ['submit -f a.yaml bad.yaml broken.yaml', /Nothing was submitted.*bad.yaml #2: formater: .*broken.yaml: line 1/s],
  ['submit -f a.yaml absent.yaml', /Cannot read absent.yaml/],
  ['submit -f out', /checkpoint's folder/],
  ['submit -f none.json', /list is empty/],
  ['submit -f many.json', /at most 1000/],
  ['resubmit id -f list.yaml', /holds a batch/],
])('%s is refused before any stack starts', async (line, said) => {
  const outcome = await slipway(line.split(' '), { client: {}, cwd });
  expect(outcome).toMatchObject({ code: 2, connections: [], stderr: expect.stringMatching(said) });
});

test('what only the server can refuse leaves no record either', async () => {
  const { api } = await openSite();
  const { code, stderr } = await slipway([...ABC, 'unknown-class.yaml'], { client: api, cwd });
  expect([code, await api.list()]).toEqual([2, []]);
  expect(stderr).toContain('unknown-class.yaml: hardware: cannot be "huge"');
});

test('a refusal midway says what was submitted and what was not', async () => {
  const { api } = await openSite({ max_pending: 1 });
  const { code, stdout, stderr } = await slipway(ABC, { client: api, cwd });
  expect(code).toBe(2);
  expect(stderr).toMatch(
    /stopped at b.yaml.*max_pending.*1 of 3 were submitted, and go on: a-a_v1\nNot submitted: b.yaml, c.yaml/s,
  );
  expect(JSON.parse(stdout)).toMatchObject([
    { submission_id: 'a-a_v1' },
    { file: 'b.yaml', error: { code: 'too_many_pending' } },
    { file: 'c.yaml', error: { code: 'not_submitted' } },
  ]);
});

test('a server that goes away midway may have taken the last one', async () => {
  const client = accepting();
  client.submit.mockResolvedValueOnce(record()).mockRejectedValueOnce(new UnreachableError('Gone'));
  const { code, stderr } = await slipway(ABC, { client, cwd });
  expect(code).toBe(3);
  expect(stderr).toMatch(/may have taken b.yaml.*\nNot submitted: c.yaml/);
});

test('it waits for all, and one failure is exit 1', async () => {
  const { api, records } = await openSite();
  const running = start(ABC, { client: api, cwd });
  await until('all are submitted', async () => (await api.list()).length === 3);
  for (const [submission_id, to] of [
    ['a-c_v1', 'failed'],
    ['a-b_v1', 'deployed'],
    ['a-a_v1', 'deployed'],
  ]) {
    const at = { submission_id, phase: 0 };
    if (to === 'deployed') await records.phases.hold(at, { kind: 'service', name: submission_id, lease: 'one' });
    await records.phases.transition({ ...at, to, reason: 'By the test', actor: 'test' });
  }
  const { code, stdout, stderr } = await running.finished;
  expect(JSON.parse(stdout).map(({ status }) => status)).toEqual(['deployed', 'deployed', 'failed']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('a-c_v1 failed: By the test')]);
});

test('Ctrl-C stops the waiting, and not the runs', async () => {
  const { api } = await openSite();
  const running = start(ABC, { client: api, cwd });
  await until('all are submitted', () => running.stderr.text.includes('a-c_v1'));
  running.interrupt.abort();
  const { code, stdout } = await running.finished;
  expect([code, JSON.parse(stdout)]).toMatchObject([130, Array(3).fill({ status: 'pending' })]);
});

test.each([
  [[], 'settled'],
  [['--wait', 'all'], 'measured'],
  [['--evaluate-only'], 'measured'],
  [['--evaluate-only', '--wait', 'deployed'], 'settled'],
])('with %j it waits until each is %s', async (flags, goal) => {
  const client = { ...accepting(), [goal]: vi.fn().mockResolvedValue(record({ status: 'deployed' })) };
  const { code, stdout } = await slipway(['submit', '-f', 'list.yaml', ...flags], { client, cwd });
  expect([code, client[goal].mock.calls.map(([id]) => id)]).toEqual([0, ['a/x', 'a/y']]);
  expect(stdout).toMatch(/Submitted list.yaml #2 as a\/y.*ID +STATUS/s);
});

test('a dry run tries each and submits none', async () => {
  const dryRun = ({ model_repo }) =>
    model_repo === 'a/b'
      ? Promise.reject(new ApiError(422, 'refused', 'Only pickles'))
      : Promise.resolve({ model_repo });
  const { code, stdout } = await slipway([...ABC, '--dry-run'], { client: { dryRun }, cwd });
  expect([code, JSON.parse(stdout)]).toMatchObject([
    2,
    [{ model_repo: 'a/a' }, { file: 'b.yaml', error: { message: 'Only pickles' } }, { model_repo: 'a/c' }],
  ]);
});
