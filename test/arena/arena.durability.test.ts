import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { csvOf, times } from './support.js';
import { slipway } from '../cli/support.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = new Rig();
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
const settingsWith = (arena: object) => ({
  latency_check: { rule: 'best_round', requests: 1 },
  arena: { interval: '1s', ...arena },
});
const deployWriting = (max_output_tokens: number) =>
  rig.deploy({ generation_params: { max_output_tokens, temperature: 0 } });
const cli = (line: string) =>
  slipway(line.split(' '), { env: { SLIPWAY_URL: rig.url, SLIPWAY_API_KEY: apiKeyOf(rig.home) } });
let imports = 0;
const importWins = (count: number, winner: string, loser: string) =>
  rig.api.importBattles(csvOf([...times(count, winner, loser), ...times(1, 'other', `other-${++imports}`)]));

/** Returns once a review has begun and ended since the call. */
async function aReview() {
  const taken = async () => (await rig.temporal.schedule.getHandle('slipway-arena').describe()).info.numActionsTaken;
  const before = await taken();
  await until('the arena has been reviewed', async () => (await taken()) >= before + 2);
}

beforeAll(() => rig.open(settingsWith({ retirement: { keep_top: 2 } })));
afterAll(() => rig.close());
afterEach(async () => {
  rig.engineRules({});
  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
});

it('takes the worst of three from deployed to inactive to torndown by itself, across a restart of the worker', async () => {
  const [worst, ...others] = await Promise.all([2, 8, 24].map(deployWriting));
  const { artifact_uri } = await rig.api.get(worst!);
  const replies = await Promise.all(
    [worst!, ...others].map(async (id) => (await rig.api.chat(id, hello)).model_output.trim()),
  );
  expect(new Set(replies).size).toBe(3);
  // These voters dislike the worst, and cannot tell the others apart.
  const voteUntilFoundOut = () =>
    until('the evidence is enough', async () => {
      const { battle_id, reply_a, reply_b } = await rig.api.battle(hello);
      await rig.api.vote(battle_id, reply_a === replies[0] ? 'model_b' : reply_b === replies[0] ? 'model_a' : 'tie');
      return (await rig.api.review()).decisions.length > 0;
    });
  await voteUntilFoundOut();
  await rig.logs(worst!, /would deactivate it, but arena.retirement.enabled is off: underperforming: 0 won/);
  expect((await cli('review')).stdout).toMatch(new RegExp(`only reported[^]*${worst} +deactivate`));

  await cli('pause');
  await rig.workerSettings(settingsWith({ retirement: { keep_top: 2, enabled: true } }));
  await rig.logs(worst!, /would deactivate it, but Slipway is paused/);
  await cli('resume');
  expect((await rig.reaches(worst!, 'inactive')).status_reason).toMatch(
    /by the arena: underperforming.*where 20 is enough/,
  );
  expect(rig.engines(worst)).toEqual([]);

  await rig.api.signalAndWait(worst!, 'redeploy');
  await rig.reaches(worst!, 'deployed');
  expect((await rig.api.review()).decisions, 'it has a fresh test').toEqual([]);
  await rig.stop('worker', 'SIGKILL');
  await voteUntilFoundOut();
  await rig.workerSettings(settingsWith({ retirement: { keep_top: 2, enabled: true, grace: '1s' } }));
  await rig.reaches(worst!, 'torndown');
  expect(await rig.statusesOf(worst!)).toEqual([
    'pending',
    'deployed',
    'inactive',
    'pending',
    'deployed',
    'inactive',
    'torndown',
  ]);
  expect([rig.engines(worst), rig.engines().length]).toEqual([[], 2]);
  expect(rig.stored()).not.toContain(artifact_uri!.split('/').at(-1));
  expect((await rig.api.leaderboard()).rows.at(-1)).toMatchObject({
    rank: 3,
    submission_id: worst,
    status: 'torndown',
  });
});

it('promotes a challenger, spares the old champion, and after a rollback wants fresh evidence', async () => {
  await rig.workerSettings(
    settingsWith({ promotion: { enabled: true }, retirement: { keep_top: 0, enabled: true, grace: '1s' } }),
  );
  const [old, challenger] = await Promise.all([2, 2].map(deployWriting));
  const champion = async () => (await rig.api.aliasHistory('champion'))[0]!;
  await rig.api.setAlias('champion', old!);
  await importWins(30, challenger!, old!);
  await until('it is promoted', async () => (await champion()).submission_id === challenger);
  expect(await champion()).toMatchObject({
    actor: 'the arena',
    reason: expect.stringContaining(`beats ${old}: 30 won`),
  });
  expect((await rig.api.review()).decisions).toMatchObject([
    { submission_id: old, spared: expect.stringMatching(/less than a day/) },
  ]);

  await rig.api.rollBackAlias('champion');
  await rig.api.importBattles(csvOf(times(99, challenger!, old!)), { judge: 'model' });
  await aReview();
  expect(await champion()).toMatchObject({ action: 'rollback', submission_id: old });

  // A late word from the arena changes nothing, and it never tears down what a person has deactivated.
  await rig.temporal.workflow.getHandle(challenger!).signal('teardown', { actor: 'the arena', phase: 0 });
  await rig.api.signalAndWait(challenger!, 'deactivate');
  await aReview();
  expect((await rig.api.get(challenger!)).status).toBe('inactive');
});

it('has a model judge a run once through, across a killed worker, and ranks that apart', async () => {
  await rig.workerSettings(settingsWith({}));
  const [judge, ...players] = await Promise.all([
    rig.deploy({ model_repo: await rig.newRepo({ labels: 1 }) }),
    ...[3, 4, 5].map(deployWriting),
  ]);
  const people = await rig.api.leaderboard();
  const before = await rig.api.leaderboard({ judge: 'model' });
  rig.engineRules({ holdFrom: 8 });
  const { run_id } = await rig.api.startBattleRun({ judge, battles: 24 });
  await until('some are judged', async () => (await rig.api.battleRun(run_id)).judged > 0);
  expect((await rig.api.signalAndWait(judge, 'teardown')).message).toContain(run_id);
  await rig.restart('worker', 'SIGKILL');
  rig.engineRules({});
  await until('it is done', async () => (await rig.api.battleRun(run_id)).status === 'done');
  expect(await rig.api.battleRun(run_id)).toMatchObject({ judged: 24, skipped: 0 });
  const board = await rig.api.leaderboard({ judge: 'model', status: ['deployed'] });
  expect([board.battles - before.battles, board.rows.map((row) => row.submission_id).sort()]).toEqual([
    24,
    players.toSorted(),
  ]);
  expect(await rig.api.leaderboard()).toEqual(people);

  // Random weights make a chat judge that says neither A nor B.
  expect(await cli(`battles run --judge ${players[0]} --battles 2`)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/No battle could be judged/),
  });
  rig.engineRules({ holdFrom: 1 });
  const cancelled = await rig.api.startBattleRun({ judge });
  const terminated = await rig.api.startBattleRun({ judge });
  await rig.temporal.workflow.getHandle(terminated.run_id).terminate();
  expect((await cli(`battles cancel ${cancelled.run_id}`)).stdout).toMatch(/is cancelled/);
  await until('the judge is free', async () => (await rig.api.get(judge)).used_by.length === 0);

  await rig.workerSettings(settingsWith({ retirement: { enabled: true, unused_reward_ttl: '1s' } }));
  expect((await rig.reaches(judge, 'inactive')).status_reason).toMatch(/expired: nobody has used this reward model/);
});

it('holds back an idle deactivation and the deletion of a cached artifact while paused', async () => {
  rig.settings({ ...settingsWith({}), deployed_ttl: '200ms', store_keep: '1ms' });
  await Promise.all([rig.restart('worker'), rig.restart('server')]);
  await rig.api.pause({ reason: 'An audit' });
  const idle = await deployWriting(2);
  rig.engineRules({ missingModel: true });
  await rig.reaches(await rig.submit(), 'failed');
  const artifacts = () => rig.stored().filter((name) => !name.includes('/')).length;
  await aReview();
  expect([(await rig.api.get(idle)).status, artifacts()]).toEqual(['deployed', 2]);
  await rig.api.resume();
  await rig.reaches(idle, 'inactive');
  await until('the cached one is deleted', () => artifacts() === 1);
});
