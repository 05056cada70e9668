/** @module-tag extended */
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { UnreachableError } from '../../client/api.js';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { csvOf, times } from '../arena/support.js';
import { slipway } from '../cli/support.js';
import { ticketsOf } from '../evaluation/support.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = new Rig();
const DELAY_MS = 200;
const CALLERS = 12;
const settings = {
  latency_check: { rule: 'best_round', requests: 1 },
  engine: { threads: 1, slots: 8 },
  // A wider margin than the default, so that each step takes fewer requests.
  rollout: { min_hold: '10ms', error_margin: 0.1 },
  arena: { promotion: { enabled: true, rollout: true } },
};
let old: string, equal: string, flaky: string, slow: string;

const cli = (...args: string[]) =>
  slipway(args, { env: { SLIPWAY_URL: rig.url, SLIPWAY_API_KEY: apiKeyOf(rig.home) } });
const reaches = (alias: string, step: number) =>
  until(`${alias} is at step ${step}`, async () => (await rig.api.rollout(alias)).step >= step);

beforeAll(async () => {
  await rig.open(settings);
  const request = {
    model_repo: await rig.newRepo(),
    generation_params: { max_output_tokens: 2, max_input_tokens: 64 },
  };
  [old, equal, flaky, slow] = await Promise.all([0, 1, 2, 3].map(() => rig.deploy(request)));
});
afterAll(() => rig.close());

it('promotes an equal candidate and rolls bad ones back early, with the worker and the server killed at each step', async () => {
  const usual = { delayMs: DELAY_MS };
  rig.engineRules({
    models: { [old]: usual, [equal]: usual, [flaky]: { ...usual, failEvery: 5 }, [slow]: { delayMs: 3 * DELAY_MS } },
  });
  const candidates = { equal, flaky, slow };
  const aliases = Object.keys(candidates);
  for (const alias of aliases) {
    await rig.api.setAlias(alias, old);
    await rig.api.startRollout({ alias, submission_id: candidates[alias] });
  }
  const open = new Set(aliases);
  const failures: unknown[] = [];
  const call = async (alias: string) => {
    while (open.has(alias)) {
      // A killed server drops its connections, and a real caller has another.
      await rig.api
        .chat(alias, { chat_history: [] })
        .catch((error) => (error instanceof UnreachableError ? sleep(100) : failures.push(error)));
    }
  };
  const load = aliases.flatMap((alias) => Array.from({ length: CALLERS }, () => call(alias)));
  const endings = aliases.map((alias) => rig.api.rolledOut(alias).finally(() => open.delete(alias)));

  for (const step of [1, 2, 3, 4]) {
    await reaches('equal', step);
    await Promise.all([rig.restart('worker', 'SIGKILL'), rig.restart('server', 'SIGKILL')]);
  }
  const [good, ...bad] = await Promise.all(endings);
  await Promise.all(load);
  rig.engineRules({});
  expect(failures).toEqual([]);
  expect(good).toMatchObject({
    status: 'promoted',
    steps: [5, 25, 50, 100].map((weight) => ({ weight, outcome: 'passed' })),
  });
  expect(bad).toMatchObject([
    { status: 'rolled_back', reason: expect.stringMatching(/worse, at (5|25)%.*The candidate failed/) },
    { status: 'rolled_back', reason: expect.stringMatching(/worse, at (5|25)%.*times as long/) },
  ]);
  expect((await rig.api.listAliases()).map(({ submission_id }) => submission_id)).toEqual([equal, old, old]);
  const shown = await cli('rollouts', 'watch', 'equal');
  expect(shown).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/✓ 100%.*within the margin.*was promoted to equal/s),
  });
}, 600_000);

it("checks the alias's requirement first, and passes no step without traffic", async () => {
  await rig.api.setAlias('guarded', old);
  await rig.api.addExamples('tickets', ticketsOf({ bug: 2 }));
  await rig.api.setAliasRequirement('guarded', { on: 'tickets' });
  expect(await cli('rollout', 'guarded', equal)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/got no traffic: it must be no\s+worse/),
  });
  expect((await rig.api.get(equal)).evaluations.tickets.examples).toBe(2);

  await rig.api.setAliasRequirement('guarded', null);
  const { code, stdout } = await cli('rollout', 'guarded', equal, '--max-hold', '1s', '--json');
  expect([code, JSON.parse(stdout).reason]).toEqual([1, expect.stringMatching(/too little evidence after 1 s at 5%/)]);
});

it("takes Temporal's signals, and gives the traffic back if its workflow or its candidate ends", async () => {
  const begin = async () => {
    const { rollout_id } = await rig.api.startRollout({ alias: 'guarded', submission_id: slow });
    await reaches('guarded', 1);
    return rig.temporal.workflow.getHandle(rollout_id);
  };
  for (const [end, reason] of [
    [(handle) => handle.signal('abort', 'it smells'), 'Aborted by temporal: it smells'],
    [(handle) => handle.cancel(), 'was cancelled'],
    [(handle) => handle.terminate(), 'ended early in Temporal'],
  ] as const) {
    await end(await begin());
    expect(await rig.api.rolledOut('guarded')).toMatchObject({
      status: 'rolled_back',
      reason: expect.stringContaining(reason),
    });
  }
  const handle = await begin();
  for (const signal of ['pause', 'resume', 'promote']) await handle.signal(signal);
  await handle.result();
  expect(await rig.lines(slow, new RegExp(`${handle.workflowId} is (paused|running|promoted)`))).toHaveLength(3);
  await rig.api.rollBackAlias('guarded');

  await begin();
  expect((await rig.api.signalAndWait(slow, 'teardown')).message).toMatch(/in use by the rollout/);
  await rig.api.signalAndWait(slow, 'teardown', { force: true });
  expect((await rig.api.rolledOut('guarded')).reason).toMatch(/The candidate is torndown/);
});

it('is begun by the arena, which does not try a rolled-back challenger again on the same battles', async () => {
  await rig.api.setAlias('champion', old);
  await rig.api.importBattles(csvOf(times(40, flaky, old)));
  const review = (workflowId: string) =>
    rig.temporal.workflow.execute('arenaReview', { workflowId, taskQueue: 'slipway' });
  await review('first');
  expect(await rig.api.steerRollout('champion', 'abort')).toMatchObject({ candidate: flaky, actor: 'the arena' });
  await review('second');
  expect(await rig.api.listRollouts('champion')).toHaveLength(1);
});
