import { expect, onTestFinished, test } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { launchChromium } from '../console/chromium.js';
import { expectUsable, faultOf, field, newVisitor, press, sees } from '../console/support.js';
import { Rig } from '../support/rig.js';
import { modelSaying, ticketsOf } from './support.js';

test('a set is added, compared on with its verdict, plots and changed examples as text, required and deleted', async () => {
  const rig = new Rig();
  const [browser] = await Promise.all([
    launchChromium(),
    rig.open({ latency_check: { rule: 'best_round', requests: 1 } }),
  ]);
  onTestFinished(() => Promise.all([browser.close(), rig.close()]).then(() => {}));
  const faults: string[] = [];
  const page = await newVisitor(browser, rig.url, faults);
  await page.goto('/compare');
  await page.getByLabel('API key').fill(apiKeyOf(rig.home));
  await press(page, 'Sign in');
  await sees(page, 'There is no comparison yet');

  const markup = '<b>billing</b>';
  rig.hub.addRepo('acme/new', await modelSaying(rig.root, 'bug'));
  rig.hub.addRepo('acme/old', await modelSaying(rig.root, markup));
  const addSet = async (text: string) => {
    await field(page, 'File').setInputFiles({
      name: 'tickets.jsonl',
      mimeType: 'text/plain',
      buffer: Buffer.from(text),
    });
    await press(page, 'Add');
  };
  await press(page, 'Evaluations');
  await press(page, 'Add a set');
  await addSet('{"prompt": "Cut');
  expect(await faultOf(page, 'File', { isFocused: true })).toMatch(/line 1/i);
  await addSet(ticketsOf({ bug: 21, [markup]: 3 }));
  await sees(page, 'tickets@1', 'Sets of examples');
  await press(page, 'Compare');
  await rig.api.startComparison({
    on: 'tickets',
    models: [{ model_repo: 'acme/new' }],
    baseline: { model_repo: 'acme/old' },
  });
  await sees(page, 'Ship acme-new_v1: it is better than acme-old_v1 by +75 points', 'Verdict on tickets@1');
  for (const against of ['speed', 'size'])
    await page.getByRole('img', { name: `Quality against ${against}` }).waitFor();
  await sees(page, /Private ticket \d+ on bug/, 'Examples that got better: 21');
  await sees(page, markup, 'Examples that got worse: 3');
  expect(await page.locator('main b').count()).toBe(0);
  await expectUsable(page, 'comparison');

  await press(page, 'Evaluations');
  await press(page, 'Evaluate or compare');
  await field(page, 'Models').fill('acme/new');
  await field(page, 'Scorer').selectOption('regex');
  await field(page, 'Pattern').fill('(');
  await press(page, 'Begin');
  expect(await faultOf(page, 'Pattern', { isFocused: true })).toBe('is not a regular expression');
  await expectUsable(page, 'evaluate');
  await field(page, 'Scorer').selectOption('contains');
  await press(page, 'Begin');
  await sees(page, markup, 'Examples that got the lowest scores: 3');
  await page.goto('/submissions/acme/new');
  await sees(page, /^87\.5% .* by contains on 24 examples/, 'Evaluations');

  await rig.api.setAlias('production', 'acme-new_v1');
  await page.goto('/aliases/production');
  await press(page, 'Require a score');
  await field(page, 'Examples').selectOption('tickets@1');
  await field(page, 'Margin').fill('0.1');
  await press(page, 'Require');
  await sees(page, /at most 10 points below its own, by \w+ on admin\/tickets@1/);
  await press(page, 'Lift');
  await rig.api.setAliasRequirement('production', { on: 'tickets', margin: 0.2 });
  await press(page, 'Yes, go on');
  await sees(page, 'someone has just changed what production requires');
  await press(page, 'Close');
  await page.reload();
  await press(page, 'Lift');
  await press(page, 'Yes, go on');
  await sees(page, 'It requires no score');
  await press(page, 'Evaluations');
  await sees(page, 'Ship acme-new_v1');
  await expectUsable(page, 'evaluations');
  await press(page, 'Delete');
  await press(page, 'Yes, go on');
  await sees(page, 'There is none yet', 'Sets of examples');
  expect(faults).toEqual([]);
});
