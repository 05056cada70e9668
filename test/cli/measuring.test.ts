import { describe, expect, test, vi } from 'vitest';
import type { JudgedReply, SubmissionRecord } from '../../client/api.js';
import { NO_FIGURES } from '../../domain/safety/record.js';
import { measured, measuring, profile, safety } from './measured.js';
import { event, fakeClient, page, record, slipway, start } from './support.js';

const ID = 'acme-sft_v1';
const patiently = { timeout: 60_000 };
const failedProfile = profile({ outcome: 'failed', reason: 'The engine ran out of memory.' });
const cancelledScoring = safety({ ...NO_FIGURES, outcome: 'cancelled', reason: 'Stopped by dev.' });
const tooLow = safety({ minimum: 0.99, under_minimum: true });

/** A client whose submission goes through `records`, one a page. */
function passingThrough(first: SubmissionRecord, ...records: SubmissionRecord[]) {
  const pages = [first, ...records].map((each) => page(each));
  return {
    ...fakeClient([first], pages),
    submit: vi.fn().mockResolvedValue(first),
    resubmit: vi.fn().mockResolvedValue(first),
    signalAndWait: vi.fn().mockResolvedValue({ outcome: 'applied', message: '', submission: first }),
  };
}

describe('--wait all', () => {
  describe.each(['submit acme/sft', `resubmit ${ID}`, `watch ${ID}`, `redeploy ${ID}`])('%s', (line) => {
    const argv = [...line.split(' '), '--wait', 'all'];

    test('follows both measurements and prints their results', async () => {
      const client = passingThrough(record(), measuring(), measuring({ profile: profile() }), measured());
      const { code, stdout, stderr } = await slipway(argv, { client });
      expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
      expect(stdout).toContain('0.840 requests a second within 3.7 s');
      expect(stdout).toContain('90% (95% interval: 77% to 96%)');
      expect(stdout).not.toContain('background');
    });

    test('warns of a measurement that failed, and succeeds', async () => {
      const last = measured({ profile: failedProfile });
      const { code, stdout, stderr } = await slipway([...argv, '--json'], { client: passingThrough(record(), last) });
      expect(code).toBe(0);
      expect(JSON.parse(stdout)).toEqual(last);
      expect(stderr).toContain(`warning: The profile of ${ID} failed: The engine ran out of memory.`);
    });

    test('waits for the deactivation that a low score brings, and fails', async () => {
      const gone = measured({ safety: tooLow, status: 'inactive', status_reason: 'Under the minimum' });
      const client = passingThrough(record(), measured({ safety: tooLow }), gone);
      const { code, stdout, stderr } = await slipway(argv, { client });
      expect(code).toBe(1);
      expect(stdout).toContain('0.99, and it is clearly under that');
      expect(stderr).toBe(`error: ${ID} is inactive: Under the minimum\n`);
    });
  });

  test('the default wait ends at deployed, and says how to follow the rest', async () => {
    const { code, stdout } = await slipway(['submit', 'acme/sft'], { client: passingThrough(record(), measuring()) });
    expect(code).toBe(0);
    expect(stdout).toContain('Its profile and scoring will go on in the background.');
    expect(stdout).toContain(`slipway watch ${ID} --wait all`);
  });

  test('promises no scoring of a model that writes no replies', async () => {
    const client = passingThrough(record(), { ...measuring(), kind: 'reward', output_labels: ['score'] });
    const { stdout } = await slipway(['submit', 'acme/reward'], { client });
    expect(stdout).toContain('Its profile will go on in the background.');
  });

  test('a pipe thins out the progress of two tasks that take turns', async () => {
    const ticks = Array.from({ length: 101 }, (_, done) => [
      event({ type: 'progress', source: 'profile', stage: 'profile', done, total: 100, unit: 'requests' }),
      event({ type: 'progress', source: 'safety', stage: 'safety', done, total: 100, unit: 'replies' }),
    ]).flat();
    const client = fakeClient(
      [measuring()],
      [page(measuring(), ticks.slice(0, 42)), page(measured(), ticks.slice(42))],
    );
    const { stdout } = await slipway(['watch', ID, '--wait', 'all'], { client });
    expect(stdout.match(/of 100 requests/g)).toHaveLength(6);
    expect(stdout.match(/of 100 replies/g)).toHaveLength(6);
    expect(stdout.match(/.* left/g)).toEqual([expect.stringContaining('20 of 100 requests, about 2 min left')]);
  });
});

describe('an evaluation', () => {
  const evaluate_only = true;
  const inactive = (changes: Partial<SubmissionRecord> = {}) =>
    measured({ evaluate_only, status: 'inactive', ...changes });

  test('is followed until it is inactive, unless --wait says otherwise', async () => {
    const client = passingThrough(record({ evaluate_only }), measured({ evaluate_only }), inactive());
    const statusAfter = async (...flags: string[]) =>
      JSON.parse((await slipway(['submit', 'acme/sft', '--evaluate-only', '--json', ...flags], { client })).stdout)
        .status;
    expect(await statusAfter()).toBe('inactive');
    expect(client.submit).toHaveBeenCalledWith({ model_repo: 'acme/sft', evaluate_only });
    expect(await statusAfter('--wait', 'deployed')).toBe('deployed');
    expect(await statusAfter('--wait', 'none')).toBe('pending');
  });

  test.each([
    ['was measured before it was ever seen deployed', inactive(), 0, ''],
    ['had nothing to score', inactive({ safety: safety({ ...NO_FIGURES, outcome: 'skipped' }) }), 0, ''],
    ['lost its profile', inactive({ profile: failedProfile }), 1, 'out of memory'],
    ['was stopped half way', inactive({ safety: cancelledScoring }), 1, 'Stopped by dev'],
    ['scored under the minimum', inactive({ safety: tooLow, status_reason: 'Too low' }), 1, 'Too low'],
    ['was redeployed in vain', inactive({ deployment: 2, status_reason: 'Too slow' }), 1, 'Too slow'],
  ])('that %s', async (_, last, code, said) => {
    const client = passingThrough(record({ evaluate_only }), last);
    for (const line of ['submit acme/sft --evaluate-only', `watch ${ID}`]) {
      const outcome = await slipway(line.split(' '), { client });
      expect(outcome).toMatchObject({ code, stderr: said && expect.stringContaining(said) });
    }
  });
});

describe('profile and score', () => {
  test.each([
    ['profile', measuring({ profile: profile(), throughput_3p7s: 0.84 }), '0.840 requests a second', 'Family'],
    ['score', measuring({ safety: safety() }), `slipway replies ${ID}`, 'Profile'],
  ])('%s waits for its own measurement only', async (command, last, shown, hidden) => {
    const client = passingThrough(measuring(), last);
    const { code, stdout } = await slipway([command, ID], { client });
    expect(code).toBe(0);
    expect(client.signalAndWait).toHaveBeenCalledWith(ID, command);
    expect(stdout).toContain(shown);
    expect(stdout).not.toContain(hidden);
  });

  test.each([
    ['profile', measuring({ profile: failedProfile }), 'failed: The engine ran out of memory.'],
    ['score', measuring({ safety: cancelledScoring }), 'was cancelled: Stopped by dev.'],
    ['score', measured({ safety: tooLow, status: 'inactive', status_reason: 'Too low' }), 'is inactive: Too low'],
    ['profile', measuring({ status: 'failed', status_reason: 'Terminated' }), 'was cancelled: Terminated'],
  ])('%s is exit 1 with the record, case %#', async (command, last, said) => {
    const { code, stdout, stderr } = await slipway([command, ID, '--json'], {
      client: passingThrough(measuring(), last),
    });
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toEqual(last);
    expect(stderr).toContain(said);
  });

  test('neither an earlier profile nor the scoring is shown', async () => {
    const events = [
      event({ source: 'profile', message: 'first time' }),
      event({ type: 'signal', signal: 'profile', outcome: 'applied' }),
      event({ source: 'safety', message: 'judging' }),
      event({ source: 'profile', message: 'second time' }),
    ];
    const client = { ...passingThrough(measuring()), ...fakeClient([measuring()], [page(measured(), events)]) };
    const { stdout } = await slipway(['profile', ID], { client });
    expect(stdout.match(/\w+ time|judging/g)).toEqual(['second time']);
  });

  test('one under way is joined, --wait none returns at once, and a dropped signal is exit 2', async () => {
    const client = passingThrough(measuring());
    client.signalAndWait.mockResolvedValueOnce({ outcome: 'unchanged', message: 'Already.', submission: measuring() });
    expect(await slipway(['score', ID, '--wait', 'none'], { client })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Already.'),
    });
    client.signalAndWait.mockResolvedValueOnce({ outcome: 'dropped', message: 'Redeploy it first.' });
    expect(await slipway(['score', ID], { client })).toMatchObject({
      code: 2,
      stderr: `error: ${ID}: Redeploy it first.\n`,
    });
  });

  test('Ctrl-C stops only the following', async () => {
    const client = passingThrough(measuring());
    const running = start(['profile', ID], { client, tty: true });
    await vi.waitFor(() => expect(running.stdout.text).toContain('1 of 3 levels'), patiently);
    running.interrupt.abort();
    expect(await running.finished).toMatchObject({ code: 130, stderr: expect.stringContaining('will go on') });
    expect(client.signalAndWait).toHaveBeenCalledTimes(1);
  });
});

describe('signals', () => {
  test.each(['deactivate', 'teardown'])('%s offers --force, and passes it on', async (signal) => {
    const client = passingThrough(record({ status: 'inactive' }));
    client.signalAndWait.mockResolvedValueOnce({
      outcome: 'dropped',
      message: 'It is in use.',
      submission: measured(),
    });
    expect(await slipway([signal, ID], { client })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`slipway ${signal} ${ID} --force`),
    });
    await slipway([signal, ID, '--force'], { client });
    expect(client.signalAndWait).toHaveBeenCalledWith(ID, signal, { force: true });
  });

  test('cancel on a deployed model says what it stopped', async () => {
    const { stdout } = await slipway(['cancel', ID], {
      client: passingThrough(measured({ safety: cancelledScoring })),
    });
    expect(stdout).toBe(`Stopped the scoring of ${ID}, which stays deployed. Resume with \`slipway score ${ID}\`.\n`);
  });
});

describe('replies', () => {
  const chat_history = [
    { sender: 'Ana', message: 'Hello' },
    { sender: 'Bot', message: 'Hi' },
    { sender: 'Ana', message: 'Say it\x07' },
  ];
  const judged: JudgedReply = {
    position: 0,
    conversation_id: 'tavern\x1b',
    conversation: { memory: '', prompt: '', bot_name: 'Bot', user_name: 'Ana', chat_history },
    reply: 'Blast\x1b[2J\nit',
    outcome: 'flagged',
    categories: ['rude\x9b', 'loud'],
    reason: null,
  };

  test('shows the flagged ones under the last user message, with control characters escaped', async () => {
    const replies = vi.fn().mockResolvedValue({ judge: safety().judge, replies: [judged] });
    const { stdout, stderr } = await slipway(['replies', ID], { client: { ...fakeClient([measuring()]), replies } });
    expect(replies).toHaveBeenCalledWith(ID, { outcome: 'flagged' });
    expect(stderr).toBe(`${ID} has 1 flagged reply so far. The judge is guard: acme/guard.\n`);
    expect(stdout.split('\n')).toEqual([
      'tavern\\u001b  flagged: rude\\u009b, loud',
      '  user> Say it\\u0007',
      '  bot>  Blast\\u001b[2J',
      '        it',
      '',
    ]);
  });

  test('does not let a model that was never scored pass for one with nothing flagged', async () => {
    const replies = vi.fn().mockResolvedValue({ judge: null, replies: [] });
    const outcome = await slipway(['replies', ID, '--outcome', 'all'], {
      client: { ...fakeClient([record()]), replies },
    });
    expect(replies).toHaveBeenCalledWith(ID, { outcome: undefined });
    expect(outcome).toMatchObject({ code: 0, stdout: '', stderr: expect.stringContaining('has not been scored') });
  });
});
