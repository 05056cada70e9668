import { expect, onTestFinished, test } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { launchChromium } from '../console/chromium.js';
import { expectUsable, newVisitor, press, sees } from '../console/support.js';
import { Rig } from '../support/rig.js';
import { modelSaying, ticketsOf } from './support.js';

test('the Compare page leads with the verdict, plots it, and shows what changed as text', async () => {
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
  await rig.api.addExamples('tickets', ticketsOf({ bug: 21, [markup]: 3 }));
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
  expect(faults).toEqual([]);
});
