import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import type { Attempt } from '../../activities/support/attempt.js';
import { activity, type FaultPolicy } from '../../activities/support/faults.js';
import { neverFail, retryForever } from '../../activities/support/policies.js';
import type { Services } from '../../activities/support/services.js';
import { log } from '../../adapters/log.js';

const DEADLINE = 10;
const logger = new DefaultLogger('ERROR');
const services = { settings: { outage_timeout: 15 } } as Services;
const never = () => new Promise<never>(() => {});
const takes = (seconds: number) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

/** One attempt. `outcome` is set once it has ended, and `details` is what the next attempt would begin with. */
function begin(work: (attempt: Attempt) => Promise<unknown>, policy: Partial<FaultPolicy<object>> = {}, details?) {
  const env = new MockActivityEnvironment({ activityType: 'deploy', heartbeatDetails: details }, { logger });
  const seen: { outcome?: unknown; details?: unknown; cancel: () => void } = { cancel: () => env.cancel() };
  env.on('heartbeat', (sent) => (seen.details = structuredClone(sent)));
  const run = activity((_, __: object, attempt) => work(attempt), { deadline: DEADLINE, ...policy });
  env.run(run, services, {}).then(
    (result) => (seen.outcome = { result }),
    (error) => (seen.outcome = error),
  );
  return seen;
}

const pass = (seconds: number) => vi.advanceTimersByTimeAsync(seconds * 1000);

beforeEach(() => {
  vi.useFakeTimers();
  vi.spyOn(log, 'error').mockReturnValue();
});
afterEach(() => vi.useRealTimers());

describe('an attempt that hangs', () => {
  it('is stopped at its deadline, is reported and retried, and in the end is given up', async () => {
    const report = vi.fn(() => Promise.resolve());
    let signal: AbortSignal | undefined;
    const first = begin((attempt) => ((signal = attempt.signal), never()), { report });
    await pass(DEADLINE - 1);
    expect([first.outcome, signal!.aborted]).toEqual([undefined, false]);
    await pass(2);
    expect(first.outcome).toMatchObject({ message: 'deploy made no progress for 10 s', nonRetryable: false });
    expect([signal!.aborted, report.mock.calls.length]).toEqual([true, 1]);

    let last = first;
    for (let tries = 0; tries < 2; tries++) {
      last = begin(never, {}, last.details);
      await pass(DEADLINE + 1);
    }
    expect(last.outcome).toMatchObject({ type: 'GaveUp', nonRetryable: true });
  });

  it('holds up a cancel no longer than that', async () => {
    const seen = begin(never);
    seen.cancel();
    await pass(DEADLINE + 1);
    expect(seen.outcome).toMatchObject({ name: 'CancelledFailure' });
  });

  it('is found in a step that ignores its own limit', async () => {
    const seen = begin((attempt) => attempt.within(100, never));
    await pass(100 + DEADLINE - 1);
    expect(seen.outcome).toBeUndefined();
    await pass(2);
    expect(seen.outcome).toMatchObject({ message: expect.stringContaining('no progress') });
  });
});

describe('an attempt is not overdue', () => {
  it.each<[string, (attempt: Attempt) => Promise<unknown>]>([
    ['in a step that may take long', (attempt) => attempt.allow(100, takes(100))],
    ['while it waits for other work', (attempt) => attempt.waitFor(takes(100))],
    [
      'while it makes progress',
      async (attempt) => {
        for (let steps = 0; steps < 20; steps++) await attempt.within(1, () => takes(0.5)).then(() => takes(4.5));
      },
    ],
  ])('%s', async (_, work) => {
    const seen = begin((attempt) => work(attempt).then(() => 'done'));
    await pass(101);
    expect(seen.outcome).toEqual({ result: 'done' });
  });

  it('for the time that the machine slept', async () => {
    const seen = begin(() => takes(2).then(() => 'done'));
    await pass(1);
    vi.setSystemTime(Date.now() + 86_400_000);
    await pass(2);
    expect(seen.outcome).toEqual({ result: 'done' });
  });
});

describe('a programming error', () => {
  const slip = () => Promise.resolve(JSON.parse('null').field);

  it.each([{}, retryForever])('fails at once, with its stack', async (policy) => {
    const seen = begin(slip, policy);
    await pass(0);
    expect(seen.outcome).toMatchObject({
      type: 'Bug',
      nonRetryable: true,
      message: expect.stringMatching(/^Slipway has a bug in deploy \(TypeError: /),
      stack: expect.stringContaining('activities.test.ts'),
    });
  });

  it('is retried in clean-up, however long that has failed', async () => {
    const seen = begin(slip, neverFail, { faults: 1000, fault_seconds: 1e6 });
    await pass(0);
    expect(seen.outcome).toMatchObject({ type: 'Fault', nonRetryable: false });
  });

  it("is not what fetch's TypeError for a refused connection is", async () => {
    vi.useRealTimers();
    const seen = begin(() => fetch('http://127.0.0.1:0'));
    await expect.poll(() => seen.outcome, { timeout: 60_000 }).toMatchObject({ type: 'Fault', nonRetryable: false });
  });
});

it('takes over the heartbeat that 0.1.0 left', async () => {
  const crash_log = { log_length: 12, text: 'out of memory' };
  const seen = begin(
    ({ details }) => Promise.resolve(details),
    {},
    { crashes: 1, buried: 'a1', last_words: crash_log },
  );
  await pass(0);
  expect(seen.outcome).toMatchObject({ result: { crashes: 1, last_handled_exit: 'a1', crash_log } });
});
