import { expect, it } from 'vitest';
import { wholly } from '../../domain/inference/targets.js';
import { until } from '../support/until.js';
import { expectUsable, faultOf, field, press, region, sees, tabTo } from './support.js';
import { visits } from './visit.js';

const visit = visits();

it('says what is serving, running and wrong, finds rows by what they show, and keeps the focus on its record', async () => {
  const { page, api, add, move } = await visit();
  const elan = await add({ model_repo: 'acme/story', model_name: 'Élan' }, 'deployed');
  const pending = await add({ model_repo: 'lab/Big-Model', labels: { run: 'sft-7' } });
  const failed = await add({ model_repo: 'acme/broken' });
  await move(failed, 'failed', { reason: 'Its weights are cut off' });
  await api.setAlias('production', elan);
  await page.goto('/');
  await sees(page, 'production', 'Serving');
  await sees(page, pending, 'Running');
  await sees(page, 'Failed: Its weights are cut off', 'Needs attention');
  await expectUsable(page, 'overview');

  const list = region(page, 'Submissions');
  await list.getByRole('link', { name: failed }).focus();
  await sees(page, await add({ model_repo: 'acme/newer' }), 'Submissions');
  expect(await page.locator(':focus').textContent()).toBe(failed);

  for (const [typed, id] of Object.entries({
    élan: elan,
    model: pending,
    produc: elan,
    'sft-7': pending,
    'acme/story': elan,
  })) {
    await field(page, 'Search').fill(typed);
    await until(`${typed} finds ${id} alone`, async () => {
      const rows = await list.locator('tbody tr').allTextContents();
      return rows.length === 1 && rows[0]!.includes(id);
    });
  }
});

it('shows more of what needs attention when asked', async () => {
  const { page, add, move } = await visit();
  for (let count = 0; count < 7; count++) await move(await add({ model_repo: 'acme/broken' }), 'failed');
  await page.goto('/');
  await sees(page, 'And 2 more', 'Needs attention');
  await press(page, 'Show more');
  await until('all are shown', async () => (await region(page, 'Needs attention').locator('li').count()) === 7);
});

it('keeps the queue for slots apart from that for the processor', async () => {
  const { page, add, records } = await visit();
  const ids = [
    await add({ model_repo: 'a/one' }),
    await add({ model_repo: 'a/two' }),
    await add({ model_repo: 'a/three' }),
  ];
  const claim = (kind, id: string, request) =>
    records.claims.request(
      { kind, name: id, holder: id, lease: '' },
      { submission_id: id, developer_uid: 'admin', purpose: 'deployment', ...request },
    );
  for (const id of ids) await claim('slot', id, { stage: 'deploy', needs: { engines: 1 }, processor: null });
  for (const id of [ids[1]!, ids[0]!]) await claim('processor', id, { stage: 'verify', needs: {}, processor: 'alone' });
  await records.claims.decide((_, all) =>
    all.map((each, place) => [
      each,
      place ? { outcome: 'waiting', place, waits_for: 'its turn' } : { outcome: 'granted' },
    ]),
  );
  await page.goto('/capacity');
  await sees(page, ids[0]!, 'Holding a slot');
  const cells = (name: string, nth: number) => region(page, name).locator(`td:nth-child(${nth})`).allTextContents();
  expect(await cells('Holding a slot', 1)).toHaveLength(1);
  expect(await cells('Waiting for a slot', 1)).toEqual(['1', '2']);
  expect((await cells('Waiting for a slot', 2)).join()).not.toContain(ids[0]);
  expect(await cells('Waiting for the processor', 2)).toEqual([`${ids[0]}admin`]);
});

it('makes, splits, rolls back and removes an alias, and refuses a move that another came before', async () => {
  const { page, api, says } = await visit();
  const first = await says('One');
  const second = await says('Two');
  const leadsTo = (text: string) => region(page, 'Leads to').getByText(text, { exact: true }).first().waitFor();
  await page.goto('/aliases');
  await press(page, 'New alias');
  await field(page, 'Name').fill('production');
  await field(page, 'Model').fill('acme/model');
  await press(page, 'Create');
  expect(await faultOf(page, 'Model', { isFocused: true })).toMatch('stands for several');
  await field(page, 'Model').fill(first);
  await press(page, 'Create');
  await leadsTo(first);

  await press(page, 'Split');
  await field(page, 'Shares').fill(`${first}=90\n${second}=10%`);
  await page.getByRole('dialog').getByRole('button', { name: 'Split' }).click();
  await leadsTo(`${first} (90%), ${second} (10%)`);
  await press(page, 'Roll back');
  await api.setAlias('production', second);
  await press(page, 'Yes, go on');
  await sees(page, 'Someone has just moved production');
  await press(page, 'Close');
  await leadsTo(second);
  await press(page, 'Roll back');
  await press(page, 'Yes, go on');
  await leadsTo(`${first} (90%), ${second} (10%)`);
  await expectUsable(page, 'alias');
  await press(page, 'Remove');
  await press(page, 'Yes, go on');
  await leadsTo('Nowhere');
  await press(page, 'Move');
  await field(page, 'Model').fill(second);
  await page.getByRole('dialog').getByRole('button', { name: 'Move' }).click();
  await leadsTo(second);
  expect((await api.aliasHistory('production')).map(({ action }) => action)).toEqual([
    'set',
    'remove',
    'rollback',
    'set',
    'set',
    'set',
  ]);
});

it('shows a rollout live with its evidence, and steers it only as it was seen', async () => {
  const { page, api, says, records } = await visit();
  const incumbent = await says('Old');
  const candidate = await says('New');
  await api.setAlias('production', wholly(incumbent));
  await page.goto('/aliases/production');
  await tabTo(page, 'Roll out', 'Enter');
  await page.keyboard.type(candidate);
  await tabTo(page, 'Steps');
  await page.keyboard.type('40%, 60, 100');
  await tabTo(page, 'Begin', 'Enter');
  await sees(page, /^running at the gates$/);
  const { rollout_id } = await api.rollout('production');
  await records.rollouts.advance({ rollout_id }, []);
  await sees(page, /^running at 40%$/);

  for (let user = 0; user < 30; user++)
    await api.chat('production', { user: `u${user}`, chat_history: [{ sender: 'User', message: 'Hi' }] });
  const errors = region(page, 'Step 1: 40%').getByRole('row', { name: /^Errors/ });
  await until('the page has counted every request', async () => {
    const counts = await errors.locator('.number small').allTextContents();
    return counts.reduce((sum, text) => sum + parseInt(text), 0) === 30;
  });
  await errors.getByText('cannot tell yet').waitFor();
  await expectUsable(page, 'rollout');

  await press(page, 'Promote');
  await api.steerRollout(rollout_id, 'pause');
  await press(page, 'Yes, go on');
  await sees(page, 'it has changed since this was asked, and is now paused at 40%');
  await press(page, 'Close');
  await press(page, 'Resume');
  await press(page, 'Yes, go on');
  await sees(page, /^running at 40%$/);
  await press(page, 'Abort');
  await field(page, 'Reason').fill('It is rude');
  await press(page, 'Yes, go on');
  await sees(
    page,
    `${candidate} was rolled back, and production stayed with ${incumbent}. Aborted by admin: It is rude.`,
  );
  await press(page, 'Aliases');
  await sees(page, /^rolled back$/, 'Rollouts');
  await expectUsable(page, 'aliases');
  await press(page, 'Overview');
  await sees(page, 'Rollout to production', 'Needs attention');

  const again = await api.startRollout({ alias: 'production', submission_id: candidate });
  await records.rollouts.advance({ rollout_id: again.rollout_id }, []);
  await page.goto('/rollouts/production');
  for (const [button, result] of [
    ['Pause', /^paused at 5%$/],
    ['Promote', `${candidate} was promoted to production`],
  ] as const) {
    await press(page, button);
    await press(page, 'Yes, go on');
    await sees(page, result);
  }
});
