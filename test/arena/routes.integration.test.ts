import { describe, expect, it } from 'vitest';
import { Standings } from '../../application/arena/standings.js';
import { SlipwayClient } from '../../client/api.js';
import { packOutcomes } from '../../domain/arena/outcomes.js';
import { judgePair } from '../../inference/arena/judge-pair.js';
import { slipway } from '../cli/support.js';
import { openSite, saying } from '../inference/site.js';
import { csvOf, times } from './support.js';

const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
const battlesOf = async (api: SlipwayClient, judge?) => (await api.leaderboard({ judge })).battles;

describe('a battle', () => {
  it('names nobody until its vote, which counts once', async () => {
    const { api, url, deploy } = await openSite();
    const one = await deploy(saying(' One'));
    await expect(api.battle(hello)).rejects.toThrow(/needs two deployed chat models/);
    const two = await deploy(saying('Two'));
    const keyFor = async (developer_uid: string) =>
      new SlipwayClient({ url, apiKey: (await api.createKey({ developer_uid, role: 'inference' })).api_key });
    const shop = await keyFor('shop');
    const other = await keyFor('other');
    expect((await api.leaderboard()).rows).toMatchObject([{ rank: null }, { rank: null }]);

    const battles = await Promise.all(Array.from({ length: 40 }, () => shop.battle(hello)));
    expect(JSON.stringify(battles)).not.toContain('acme');
    expect(new Set(battles.map(({ reply_a, reply_b }) => reply_a + reply_b))).toEqual(new Set(['OneTwo', 'TwoOne']));
    await expect(other.vote(battles[0]!.battle_id, 'tie')).rejects.toMatchObject({ status: 404 });
    await expect(shop.leaderboard()).rejects.toMatchObject({ status: 403 });

    const votes = await Promise.all(
      [...battles, ...battles].map(({ battle_id, reply_a }) =>
        shop.vote(battle_id, reply_a === 'One' ? 'model_a' : 'model_b'),
      ),
    );
    expect(votes.map((vote) => vote[vote.winner])).toEqual(Array(80).fill(one));
    expect(votes.filter(({ counted }) => counted)).toHaveLength(40);
    await expect(shop.vote(battles[0]!.battle_id, 'tie')).rejects.toMatchObject({ status: 409, code: 'already_voted' });
    expect((await api.leaderboard()).rows).toMatchObject([
      { rank: 1, submission_id: one, num_wins: 40, status: 'deployed' },
      { rank: 2, submission_id: two, num_battles: 40 },
    ]);
    const record = await api.get(two);
    expect(record).toMatchObject({ num_battles: 40, num_wins: 0, win_ratio: 0, celo_rating: expect.any(Number) });
    expect(record.unmeasured.celo_rating).toBeUndefined();
  });

  it("goes to another pair when a model fails, which is that model's error and no loss", async () => {
    const { api, deploy } = await openSite();
    const broken = await deploy(({ response }) => response.writeHead(500).end('no'));
    await deploy(saying('One'));
    await expect(api.battle(hello)).rejects.toMatchObject({
      status: 503,
      message: expect.not.stringContaining('acme'),
    });
    await deploy(saying('Two'));
    for (let count = 0; count < 10; count++) await api.vote((await api.battle(hello)).battle_id, 'both_bad');
    const { rows } = await api.leaderboard();
    expect(rows.map(({ num_battles, num_errors }) => [num_battles, num_errors > 0])).toEqual([
      [10, false],
      [10, false],
      [0, true],
    ]);
    expect(rows[2]!.submission_id).toBe(broken);
  });

  it('shows people no model that has not passed the minimum', async () => {
    const { api, deploy } = await openSite({ safety: { minimum: 0.9 } });
    for (const text of ['One', 'Two']) await deploy(saying(text));
    await expect(api.battle(hello)).rejects.toThrow(/besides 2 that did not pass safety.minimum/);
  });
});

describe('an import', () => {
  const many = [...times(7000, 'a', 'b'), ...times(5000, 'b', 'a')];

  it('counts once, however the file was saved, and not at all if a row is bad', async () => {
    const { api } = await openSite();
    await expect(api.importBattles(`${csvOf(many)}\na,b,nobody`, { name: 'ab.csv' })).rejects.toThrow(
      /ab.csv.*\n +line 12002: /,
    );
    expect(await battlesOf(api)).toBe(0);
    expect(await api.importBattles(csvOf(many))).toEqual({
      import_id: 'import-1',
      notes: [],
      imported: 12_000,
      duplicates: 0,
      unknown_models: ['a', 'b'],
    });
    expect(await api.importBattles(`\ufeffResults\n\n${csvOf(many).replaceAll(',', ';')}`)).toMatchObject({
      imported: 0,
    });
    expect(await api.importBattles(csvOf(times(2, 'a', 'b')), { judge: 'model' })).toMatchObject({ imported: 2 });
    expect([await battlesOf(api), await battlesOf(api, 'model')]).toEqual([12_000, 2]);
  });

  it('takes only the new rows of a file that has grown, by their ids', async () => {
    const { api, url, apiKey } = await openSite();
    const battles = [1, 2, 2, 3].map((id) => ({ id, model_a: 'a', model_b: 'b', winner: 'tie' }));
    const headers = { authorization: `Bearer ${apiKey}`, 'content-type': 'application/json' };
    const body = JSON.stringify({ battles: battles.slice(0, 3) });
    expect(await (await fetch(`${url}/api/battles/import`, { method: 'POST', headers, body })).json()).toMatchObject({
      imported: 2,
      duplicates: 1,
    });
    const lines = battles.map((battle) => JSON.stringify(battle)).join('\n');
    expect(await api.importBattles(lines)).toMatchObject({ imported: 1, duplicates: 3 });
    await expect(api.importBattles(lines.replaceAll('tie', 'model_a'))).rejects.toThrow(/line 1: .*another winner/);
    expect(await api.importBattles(lines, { judge: 'model' })).toMatchObject({ imported: 3 });
  });

  it('counts once when two servers take it together, and not at all when one dies midway', async () => {
    const { records, settings, api } = await openSite();
    async function* dying() {
      yield await Promise.resolve(packOutcomes(times(3, 'x', 'y')));
      throw new Error('died');
    }
    await expect(
      records.outcomes.import(dying(), { judge: 'people', importer: 'me', count: 9, checkedAt: 0 }),
    ).rejects.toThrow('died');
    const options = { judge: 'people', name: 'it' } as const;
    const results = await Promise.all(
      [1, 2, 3].map(() => new Standings(records, settings.arena).import('examples/battles.csv', options, 'me')),
    );
    const [first, ...others] = results.map(({ imported }) => imported).sort((a, b) => b - a);
    expect([await battlesOf(api), others]).toEqual([first, [0, 0]]);
  });
});

it('rates a file with no stack, as the server would', async () => {
  const { api, url, apiKey } = await openSite();
  const stdin = csvOf([...times(30, 'a', 'b'), ...times(10, 'b', 'a'), ...times(1, 'x', 'y')]);
  const env = { SLIPWAY_URL: url, SLIPWAY_API_KEY: apiKey };
  expect((await slipway(['battles', 'import', '-'], { stdin, env })).stdout).toBe('Imported 41 battles as import-1.\n');
  const alone = await slipway(['leaderboard', '--from', '-', '--json'], { stdin });
  expect([JSON.parse(alone.stdout), alone.stderr]).toEqual([
    (await api.leaderboard()).rows,
    expect.stringMatching(/never met/),
  ]);

  const plain = await slipway(
    ['leaderboard', '--from', '-', '--no-prior', '--anchor', 'b=1200', '--min-battles', '2'],
    { stdin },
  );
  expect(plain.stdout).toMatch(/ a +1391 +1267 to 1515 +40 +75%\n.* b +1200 /);
  expect((await slipway(['leaderboard', '--csv', '--limit', '1'], { env })).stdout.split('\n')).toHaveLength(3);
  expect(await slipway(['battles', 'import', 'absent.csv'], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/does not exist/),
  });
});

it.each([
  [
    'prefers the second reply',
    (text) => (/Reply A:\nGood/.test(text) ? ' A' : 'Reply B is better'),
    { winner: 'model_b' },
  ],
  ['follows the position', () => '**A**', { winner: 'tie' }],
  ['talks', () => 'A good question', { skipped: expect.stringContaining('A good question') }],
])('asks a chat judge in both orders: one that %s', async (_, answer, verdict) => {
  const { deploy, gateway, serving } = await openSite();
  const id = await deploy((turn) => saying(answer(String(Buffer.from(turn.body.prompt))))(turn));
  const conversation = { memory: '', prompt: '', bot_name: 'Bot', user_name: 'User', ...hello };
  const withVerdict = (served, signal) => judgePair(serving, served, conversation, ['Poor', 'Good'], signal);
  expect(await gateway.ask(id, new AbortController().signal, withVerdict)).toEqual(verdict);
});
