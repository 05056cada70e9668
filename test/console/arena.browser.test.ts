import { expect, it } from 'vitest';
import { ARENA_ACTOR } from '../../domain/arena/review.js';
import { csvOf, times } from '../arena/support.js';
import { until } from '../support/until.js';
import { expectUsable, faultOf, field, PHONE, press, region, sees, textOf } from './support.js';
import { holdRequest, loseAnswer, visits } from './visit.js';

const visit = visits();

async function arena() {
  const site = await visit();
  const ids = [await site.says('One'), await site.says('Two')];
  await site.page.goto('/arena');
  const ballot = site.page.getByRole('group', { name: 'Your vote' });
  return { ...site, ids, ballot, battles: async () => (await site.api.leaderboard()).battles };
}

it('casts no vote for what is typed ahead, and takes a key from anywhere else', async () => {
  const { page, ballot, battles } = await arena();
  const release = await holdRequest(page, '/api/battles');
  await field(page, 'Message').fill('Hello');
  await press(page, 'Send');
  await page.keyboard.type('give me ');
  release();
  await ballot.waitFor();
  await page.keyboard.type('2 more\n');
  expect(await field(page, 'Message').inputValue()).toBe('give me 2 more');
  expect(await battles()).toBe(0);

  await page.getByRole('heading', { name: 'Arena' }).click();
  await page.keyboard.press('1');
  await sees(page, 'You voted: A is better');
  expect([await battles(), await field(page, 'Message').inputValue()]).toEqual([1, 'give me 2 more']);
});

it('shows the vote that stands after its answer was lost', async () => {
  const { page, ids } = await arena();
  await field(page, 'Message').fill('Hello');
  await press(page, 'Send');
  await loseAnswer(page, '/vote');
  await press(page, 'A is better');
  await sees(page, 'No answer came from the server');
  await press(page, 'B is better');
  await sees(page, 'You voted: A is better');
  await sees(page, 'Your first vote had arrived');
  for (const id of ids) await sees(page, id);
  expect(await page.getByRole('alert').count()).toBe(0);
});

it('keeps line breaks, and the battle through a reload, and shows a tie', async () => {
  const { page, ballot } = await arena();
  const code = 'if a:\n    b()\n';
  await field(page, 'Message').fill(code);
  const [request] = await Promise.all([page.waitForRequest('**/api/battles'), page.keyboard.press('Enter')]);
  expect(request.postDataJSON().chat_history).toEqual([{ sender: 'User', message: code }]);
  await ballot.waitFor();
  await page.reload();
  await press(page, 'A tie');
  await sees(page, 'You voted: A tie');
  expect(await page.getByRole('log').textContent()).toBe(code);
  await expectUsable(page, 'voted');
});

it('gives the message back if an engine fails during a battle', async () => {
  const { page, says, deploy, api } = await visit();
  await says('Fine');
  await deploy(({ response }) => void response.writeHead(500).end('{"error": {"message": "Out of order"}}'));
  await page.goto('/arena');
  await field(page, 'Message').fill('Hello');
  await press(page, 'Send');
  await sees(page, 'No two models answered');
  expect([await field(page, 'Message').inputValue(), (await api.leaderboard()).battles]).toEqual(['Hello', 0]);
});

it('marks the frontier among deployed models whatever the filter, and tells rows and groups apart', async () => {
  const { page, api, says, add, profile, move } = await visit();
  const best = await says('Best');
  const named = (labels = {}) => add({ model_repo: 'acme/story', model_name: 'Teller', labels }, 'deployed');
  const fastest = await named();
  const beaten = await named({ team: 'blue' });
  for (const [id, throughput] of [
    [best, 5],
    [fastest, 9],
    [beaten, 2],
  ] as const)
    await profile(id, throughput);
  await api.importBattles(
    csvOf([
      ...times(9, best, beaten),
      ...times(3, beaten, fastest),
      ...times(1, fastest, best),
      ...times(99, 'lonely', 'other'),
    ]),
  );
  const rowOf = (text: string) => page.getByRole('row').filter({ hasText: text });
  const marks = () => page.getByText('frontier', { exact: true }).count();
  await page.goto('/leaderboard');
  await rowOf(fastest).getByText('frontier').waitFor();
  expect(await rowOf(beaten).textContent()).toContain('Teller');
  expect(await region(page, 'Group 1').locator('tbody tr').first().textContent()).toMatch(`1${best}`);
  await sees(page, 'lonely', 'Group 2');

  await move(fastest, 'torndown');
  await rowOf(fastest).getByText('torn down').waitFor();
  expect([await marks(), await rowOf(best).getByText('frontier').count()]).toEqual([1, 1]);
  await expectUsable(page, 'groups');
  await field(page, 'Label').fill('team=blue');
  await until('one row is left', async () => (await page.locator('tbody tr').count()) === 1);
  expect(await marks()).toBe(0);

  await page.route('**/api/leaderboard?judge=model', (route) => route.abort());
  await field(page, 'Judged by').selectOption('model');
  await sees(page, 'No answer came from the server');
  expect(await textOf(page)).not.toMatch(/Teller|From \d/);
});

it('says who is champion, why a model was retired and when it goes, and that all is paused, on a phone too', async () => {
  const { page, api, says, move } = await visit({ arena: { retirement: { enabled: true } } });
  const winner = await says('Good');
  const loser = await says('Bad');
  await api.importBattles(csvOf(times(20, winner, loser)));
  await move(loser, 'inactive', { actor: ARENA_ACTOR, reason: 'Deactivated by the arena: underperforming' });
  await api.setAlias('champion', winner, { reason: 'it beats all' });
  await api.pause({ reason: 'a holiday' });
  await page.setViewportSize(PHONE);
  await page.goto('/leaderboard');
  await sees(page, `The alias champion leads to ${winner}: it beats all.`);
  await sees(page, 'Paused by admin: a holiday');
  await sees(page, /underperforming\. It is torn down after \d+ \w+ \d{4}.*once Slipway is resumed/);
  expect(await page.getByText('inactive', { exact: true }).filter({ visible: true }).count()).toBe(1);
});

it('compares two models in words, by any of their names', async () => {
  const { page, api, says, add, profile } = await visit();
  const first = await says('One');
  const second = await says('Two');
  const apart = await add({ model_repo: 'acme/apart', model_name: 'Élan' });
  await profile(first, 4);
  await profile(second, 3);
  await api.setAlias('production', first);
  await api.importBattles(
    csvOf([...times(40, second, first), ...times(10, first, second), ...times(9, apart, 'outsider')]),
  );
  await page.goto(`/compare?a=${second}`);
  await field(page, 'Second model').fill('production');
  await sees(page, `${second} is better than ${first}, beyond chance.`, "By people's votes");
  await sees(page, `Against each other, ${second} won 40 and ${first} won 10`);
  await sees(page, `${second} serves 25% fewer requests a second than ${first}: 3.00 against 4.00.`);
  await api.importBattles(csvOf([...times(3, first, second), ...times(2, second, first)]), { judge: 'model' });
  await sees(page, `${first} leads, but that could be chance.`, "By a model's judgement");
  await region(page, 'Results').getByLabel('Also what is the same').check();
  expect(await textOf(page)).not.toMatch(/[a-z]_(?!v\d)\w|[{}]/);
  await expectUsable(page, 'matchup');

  await field(page, 'Second model').fill('elan');
  await sees(page, 'Their groups have never met');
  expect(await region(page, "By people's votes").textContent()).not.toMatch(/\d{3}/);
  await field(page, 'First model').fill('outsider');
  await sees(page, `${apart} won 9`);
  await field(page, 'First model').fill('acme/model');
  expect(await faultOf(page, 'First model')).toMatch(
    `stands for several. Give one of their ids, such as ${second}, ${first}`,
  );
  expect(await page.getByRole('region').count()).toBe(0);
});
