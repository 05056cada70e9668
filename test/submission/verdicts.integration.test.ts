import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = new Rig();
const WORKER_SETTINGS = {
  outage_timeout: '4s',
  store_keep: '200ms',
  reconciler: { interval: '200ms' },
};

beforeAll(() => rig.open(WORKER_SETTINGS));
afterAll(() => rig.close());
afterEach(async () => {
  rig.engineRules({});
  for (const { submission_id } of await rig.api.list()) await rig.api.signalAndWait(submission_id, 'teardown');
  await until('what was only cached has expired', () => rig.stored().length === 0);
  expect(await rig.leftovers()).toEqual([]);
});

/** The gate is fixed when the server takes a submission. */
async function withGate(settings: object) {
  rig.settings({ ...WORKER_SETTINGS, ...settings });
  await rig.restart('server');
}

describe('the Hub', () => {
  it('is asked again after an outage or a 429, in inspect and in convert', async () => {
    const model_repo = await rig.newRepo();
    rig.hub.failNext(429, 1, { 'retry-after': '2' }, 'config');
    const weights = rig.hub.hold('weights');
    const id = await rig.submit({ model_repo });
    await weights.held;
    expect(await rig.lines(id, /Trying again in 2 s/)).toHaveLength(1);

    rig.hub.failNext(503, 1, {}, 'config');
    process.kill(rig.jobs()[0]!.pid, 'SIGKILL');
    await rig.logs(id, /503.*Trying again/);
    weights.release();
    await rig.reaches(id, 'deployed');
  });

  it('is given up on at the deadline, with the cause and the setting', async () => {
    const model_repo = await rig.newRepo();
    rig.hub.failNext(502, 1000, {}, ({ repo }) => repo === model_repo);
    const record = await rig.reaches(await rig.submit({ model_repo }), 'failed');
    expect(record.status_reason).toMatch(/502.*Gave up after \d tries.*outage_timeout/s);
  });
});

it('will not start a worker on another store while an artifact is held in the old one', async () => {
  const id = await rig.deploy();
  rig.settings({ ...WORKER_SETTINGS, store: 'elsewhere' });
  await expect(rig.restart('worker')).rejects.toThrow(`The store has changed, but ${id} still holds`);
  rig.settings(WORKER_SETTINGS);
  await rig.start('worker');
});

describe('deploy', () => {
  it("fails with the engine's own last lines when it cannot start", async () => {
    rig.engineRules({ missingModel: true });
    const id = await rig.submit();
    const record = await rig.reaches(id, 'failed');
    expect(record.status_reason).toMatch(/^The engine exited with code 1\. Its last lines:\n.*model\.gguf\.missing/s);
    expect(record.stages.at(-1)).toMatchObject({ name: 'deploy', outcome: 'failed' });
  });

  it('fails at its deadline when the engine never becomes ready', async () => {
    await withGate({ deploy: { timeout: '500ms' } });
    rig.engineRules({ holdStart: true });
    expect((await rig.reaches(await rig.submit(), 'failed')).status_reason).toMatch(
      /not ready within 0.5 s \(deploy\.timeout\)/,
    );
  });
});

describe('the latency check', () => {
  it('under best_round fails a slow model after three rounds, naming the figure, the limit and its setting', async () => {
    await withGate({ latency_check: { rule: 'best_round', limit: '0.01ms' } });
    const record = await rig.reaches(await rig.submit(), 'failed');
    const { passed, rounds } = record.latency_check!;
    expect([passed, rounds.length]).toEqual([false, 3]);
    const figure = Number(rounds[2]!.percentiles['70']!.toPrecision(3));
    expect(record.status_reason).toBe(
      `Latency check failed: p70 latency was ${figure} s in round 3 of 3, over the limit of 0.00001 s (latency_check.limit)`,
    );
    expect(rig.engines()).toEqual([]);
  });

  it('counts a request that is never answered as failed, and never as a sample', async () => {
    await withGate({ latency_check: { rule: 'best_round', requests: 1, rounds: 1, request_timeout: '300ms' } });
    rig.engineRules({ holdRequest: 1 });
    const record = await rig.reaches(await rig.submit(), 'failed');
    expect(record.status_reason).toMatch(/1 of 1 requests failed.*latency_check\.request_timeout/);
    expect(record.latency_check!.rounds).toMatchObject([{ latencies: [], mean: null, percentiles: { '70': null } }]);
  });

  it('pools its rounds, and counts a failure against, but not in the warm-up or a void round', async () => {
    await withGate({ latency_check: { requests: 4 } });
    rig.engineRules({ failRequests: [2, 6], holdRequest: 11 });
    const id = await rig.submit({ generation_params: { max_output_tokens: 2 } });
    await until('the third round is under way', () => rig.engineSaw(id, 'request').length === 11);
    process.kill(rig.engines()[0]!.pid, 'SIGKILL');
    rig.engineRules({});

    const record = await rig.reaches(id, 'deployed');
    expect(await rig.lines(id, /Round 3 is void/)).toHaveLength(1);
    const { rounds, pooled } = record.latency_check!;
    expect(record.latency_check).toMatchObject({ passed: true, rule: 'evidence', confidence: 0.95, close: false });
    expect(rounds.slice(0, 3).map(({ latencies, failed }) => [latencies.length, failed])).toEqual([
      [3, 1],
      [3, 1],
      [4, 0],
    ]);
    expect(pooled!.within).toBe(pooled!.requests - 1);
    expect(record.status_reason).toMatch(/after the warm-up within .* 1 failed .* shown within it with 95% confidence/);
  });

  it("uses the operator's token lengths, whatever the submission asks for", async () => {
    await withGate({ latency_check: { input_tokens: 400, output_tokens: 20 } });
    const id = await rig.deploy({
      generation_params: { max_input_tokens: 40, max_output_tokens: 2, stopping_words: ['e'] },
    });
    expect(await rig.lines(id, /400 tokens in \(0 cached\), 20 out/)).toHaveLength(10);
  });
});
