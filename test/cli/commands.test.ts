import { describe, expect, test, vi } from 'vitest';
import { ApiError } from '../../client/api.js';
import { event, fakeClient, page, record, slipway, start } from './support.js';

const ID = 'acme-sft_v1';
const pending = record();
const deployed = record({ status: 'deployed' });
const patiently = { timeout: 60_000 };

describe('following', () => {
  test.each([
    ['deployed', 0],
    ['failed', 1],
    ['cancelled', 1],
    ['torndown', 1],
    ['inactive', 1],
  ] as const)('a run that ends %s is exit %i, with the record alone on stdout', async (status, code) => {
    const last = record({ status, status_reason: 'the reason' });
    const pages = [page(pending, [event({ message: 'Reading' })]), page(last)];
    const client = { ...fakeClient([pending], pages), submit: () => Promise.resolve(pending) };
    for (const argv of [`submit acme/sft`, `watch ${ID}`]) {
      const outcome = await slipway([...argv.split(' '), '--json'], { client });
      expect(outcome.code).toBe(code);
      expect(JSON.parse(outcome.stdout)).toEqual(last);
      expect(outcome.stderr).toContain('Reading');
      expect(outcome.stderr.includes('the reason')).toBe(code === 1);
    }
  });

  test('a pipe gets plain lines, with the progress thinned out', async () => {
    const ticks = Array.from({ length: 101 }, (_, done) =>
      event({ type: 'progress', stage: 'convert', done: done * 1e6, total: 1e8, unit: 'bytes' }),
    );
    const { stdout } = await slipway(['watch', ID], { client: fakeClient([pending], [page(deployed, ticks)]) });
    expect(stdout.match(/\d+%/g)).toEqual(['0%', '20%', '40%', '60%', '80%', '100%']);
    expect(stdout).toContain('2026-04-12T10:00:00Z  convert        40%, 40 MB of 100 MB\n');
    expect(stdout).not.toContain('\x1b');
  });

  test('an earlier deployment is not shown again', async () => {
    const pages = [
      page(deployed, [event({ message: 'first time' })], true),
      page(deployed, [event({ type: 'status', status: 'pending' }), event({ message: 'second time' })]),
    ];
    const { stdout } = await slipway(['watch', ID], { client: fakeClient([pending], pages) });
    expect(stdout).toContain('second time');
    expect(stdout).not.toContain('first time');
  });

  test('it says when no worker polls, and Ctrl-C stops only the following', async () => {
    const temporal = { reachable: true, workers: 0, ui: null };
    const client = { ...fakeClient([pending]), serviceStatus: () => Promise.resolve({ version: '1', temporal }) };
    const running = start(['watch', ID], { client });
    await vi.waitFor(() => expect(running.stderr.text).toContain('No worker is polling'), patiently);
    running.interrupt.abort();
    const { code, stderr } = await running.finished;
    expect(code).toBe(130);
    expect(stderr).toContain(`slipway watch ${ID}`);
    expect(stderr).toContain(`slipway cancel ${ID}`);
  });
});

describe('signals', () => {
  const records = ['applied', 'unchanged', 'dropped'].map((submission_id) =>
    record({ submission_id, status: 'inactive' }),
  );
  const signalAndWait = vi.fn().mockImplementation((id: string) => {
    const submission = records.find((each) => each.submission_id === id);
    return Promise.resolve({ outcome: id, message: 'Because.', submission });
  });
  const client = { ...fakeClient(records), signalAndWait };

  test.each([
    ['applied', 0],
    ['unchanged', 0],
    ['dropped', 2],
  ])('one that is %s is exit %i', async (id, code) => {
    expect((await slipway(['deactivate', id, '--reason', 'idle'], { client })).code).toBe(code);
    expect(signalAndWait).toHaveBeenLastCalledWith(id, 'deactivate', { reason: 'idle' });
  });

  test('an id that fails does not stop the others', async () => {
    const { code, stdout } = await slipway(['deactivate', 'absent', 'dropped', 'applied', '--json'], { client });
    expect(code).toBe(2);
    expect(JSON.parse(stdout)).toMatchObject([
      { submission_id: 'absent', error: { code: 'not_found' } },
      { submission_id: 'dropped', error: { message: 'Because.' } },
      { submission_id: 'applied', status: 'inactive' },
    ]);
  });

  test.each([
    ['deployed', 0],
    ['inactive', 1],
  ] as const)('a redeploy that ends %s is exit %i', async (status, code) => {
    const redeploying = {
      ...fakeClient([pending], [page(pending), page(record({ status }))]),
      signalAndWait: vi.fn().mockResolvedValue({ outcome: 'applied', message: '', submission: pending }),
    };
    const outcome = await slipway(['redeploy', ID, '--json'], { client: redeploying });
    expect(outcome.code).toBe(code);
    expect(JSON.parse(outcome.stdout).status).toBe(status);
  });
});

describe('reading', () => {
  test('list passes its filters on, and finding nothing is a success', async () => {
    const list = vi.fn().mockResolvedValue([]);
    const filters = '--status deployed,pending --status failed --label run=1 --limit 3'.split(' ');
    expect(await slipway(['list', ...filters], { client: { list } })).toMatchObject({ code: 0, stdout: '' });
    expect(list).toHaveBeenCalledWith({ status: ['deployed', 'pending', 'failed'], labels: { run: '1' }, limit: 3 });
    expect((await slipway(['list', '--json'], { client: { list } })).stdout).toBe('[]\n');
  });

  test('logs reads every page, and goes on only with -f', async () => {
    const pages = ['one', 'two', 'three'].map((message, index) => page(pending, [event({ message })], index === 0));
    const client = fakeClient([pending], pages);
    const { stdout } = await slipway(['logs', ID, '--json'], { client });
    expect(JSON.parse(stdout)).toMatchObject([{ message: 'one' }, { message: 'two' }]);

    const running = start(['logs', ID, '-f'], { client });
    await vi.waitFor(() => expect(running.stdout.text).toContain('three'), patiently);
    running.interrupt.abort();
    expect(await running.finished).toMatchObject({ code: 130, stderr: '' });
  });
});

/** Streams a character at a time. */
const reply =
  (model_output: string, rest = {}) =>
  (_id, _request, { onText }) => {
    for (const character of model_output) onText?.(character);
    return Promise.resolve({ model_input: '', model_name: ID, model_output, ...rest });
  };

describe('chat', () => {
  test('shows the exact input and the candidates apart from the reply', async () => {
    const candidates = [
      { model_output: 'Yes', score: 2 },
      { model_output: 'No', score: -1 },
    ];
    const chat = vi.fn(reply('Yes', { model_input: 'User: Hi\nBot:', input_tokens: 5, candidates }));
    const outcome = await slipway(['chat', ID, 'Hi', '--show-input', '--candidates'], { client: { chat } });
    expect(outcome).toMatchObject({
      stdout: 'Yes\n',
      stderr: expect.stringMatching(/5 tokens\)\nUser: Hi\nBot:\n[^]*-1.0000 +No/),
    });
    expect(chat.mock.lastCall?.[1].candidates).toBe(true);
  });

  test('does not start again after half a reply', async () => {
    const chat = vi.fn(async (...args) => {
      await reply('Half')(...args);
      throw new ApiError(503, 'model_unavailable', 'Away');
    });
    expect(await slipway(['chat', ID, 'Hi'], { client: { chat } })).toMatchObject({ code: 3, stdout: 'Half\n' });
  });

  test('takes a piped message, and waits for an engine that is being brought back', async () => {
    const away = new ApiError(503, 'model_unavailable', 'Away');
    const chat = vi.fn().mockRejectedValueOnce(away).mockRejectedValueOnce(away).mockImplementation(reply(' Ahoy \n'));
    const client = { ...fakeClient([deployed]), chat };
    const outcome = await slipway(['chat', ID, '--memory', 'A pirate'], { client, stdin: 'Hello\n' });
    expect(outcome).toMatchObject({ code: 0, stdout: 'Ahoy\n' });
    expect(outcome.stderr.match(/brought back/g)).toHaveLength(1);
    expect(chat.mock.lastCall?.[1]).toMatchObject({ memory: 'A pirate', chat_history: [{ message: 'Hello' }] });
  });

  test('keeps the history on a terminal, without a message that was refused', async () => {
    const chat = vi
      .fn()
      .mockImplementationOnce(reply('First'))
      .mockRejectedValueOnce(new ApiError(400, 'invalid_request', 'Too long'))
      .mockImplementationOnce(reply('Second'));
    const running = start(['chat', ID], { client: { ...fakeClient([deployed]), chat }, tty: true });
    running.keyboard.end('one\n\nrefused\ntwo\n');
    const { code, stdout } = await running.finished;
    expect(code).toBe(0);
    expect(stdout).toContain('Second');
    expect(chat.mock.lastCall?.[1].chat_history).toEqual([
      { sender: 'User', message: 'one' },
      { sender: 'Assistant', message: 'First' },
      { sender: 'User', message: 'two' },
    ]);
  });
});

describe('control characters never reach the terminal', () => {
  const nasty = 'a\x1b]0;title\x07\x9b2J\r\u202eb';
  const tainted = record({ status: 'failed', status_reason: nasty, model_name: nasty, labels: { [nasty]: nasty } });
  const client = {
    ...fakeClient([tainted], [page(tainted, [event({ message: nasty, source: nasty })])]),
    chat: vi.fn(reply(nasty)),
  };

  test.each(['list', `status ${ID}`, `logs ${ID}`, `watch ${ID}`, `chat ${ID} Hi`])('%s', async (line) => {
    for (const flags of [[], ['--json']]) {
      const { stdout, stderr } = await slipway([...line.split(' '), ...flags], { client });
      expect(stdout).toContain('title');
      expect(stdout + stderr).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
    }
  });

  test('and JSON still holds the exact text', async () => {
    const { stdout } = await slipway(['chat', ID, 'Hi', '--json'], { client });
    expect(JSON.parse(stdout).model_output).toBe(nasty);
  });
});

test('a terminal gets colour unless NO_COLOR is set', async () => {
  const client = fakeClient([deployed]);
  expect((await slipway(['list'], { client, tty: true })).stdout).toContain('\x1b[32mdeployed');
  expect((await slipway(['list'], { client, tty: true, env: { NO_COLOR: '1' } })).stdout).not.toContain('\x1b');
});
