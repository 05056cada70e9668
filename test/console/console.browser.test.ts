import type { Browser, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { csvOf, times } from '../arena/support.js';
import { slipway } from '../cli/support.js';
import { startModerations, type Moderations } from '../support/moderations.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { launchChromium } from './chromium.js';
import { expectUsable, newVisitor, press, sees } from './support.js';

// One visit from start to end: each test goes on where the one before stopped.
const rig = new Rig();
const MARKUP = '<img src=x onerror=alert(1)><b>bold</b>';
const faults: string[] = [];
let browser: Browser, page: Page, judge: Moderations, first: string, second: string;

const idOnShow = async () => (await page.waitForURL(/submissions\//), page.url().split('/').at(-1)!);
const injected = () => page.locator('main img, main b').count();
async function send(message: string) {
  await page.getByLabel('Message').fill(message);
  await page.keyboard.press('Enter');
}

beforeAll(async () => {
  [browser, judge] = await Promise.all([launchChromium(), startModerations()]);
  judge.rule = () => (judge.inputs.length === 2 ? ['violence'] : []);
  await rig.open({
    capacity: { engines: 2 },
    profile: { isolated: false, samples: 4, levels: [1, 2, 8] },
    safety: { samples: 8, concurrency: 1, judge: { type: 'moderations', url: judge.url } },
  });
  page = await newVisitor(browser, rig.url, faults);
});
afterAll(() => Promise.all([browser.close(), rig.close(), judge.close()]));
afterEach(() => expect(faults.splice(0)).toEqual([]));

it('refuses a wrong key, and signs in by the link of `slipway open`, once', async () => {
  await page.goto('/');
  await page.getByLabel('API key').fill('wrong');
  await press(page, 'Sign in');
  await sees(page, 'That key is wrong');
  await expectUsable(page, 'sign-in');

  const env = { SLIPWAY_URL: rig.url, SLIPWAY_API_KEY: apiKeyOf(rig.home) };
  const { url } = JSON.parse((await slipway(['open', '--json'], { env })).stdout);
  await page.goto(url);
  await sees(page, 'Nothing has been submitted yet');
  expect(page.url()).toBe(`${rig.url}/`);
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: 'Strict' }]);
  await expectUsable(page, 'empty');

  const other = await newVisitor(browser, rig.url, faults);
  await other.goto(url);
  await sees(other, 'That link has been used');
  await other.context().close();
});

it('says what is wrong beside the field, previews the prompt, and follows a submission to deployed', async () => {
  await press(page, 'Submit a model');
  await page.getByLabel('Model', { exact: true }).fill(await rig.newRepo());
  await page.getByLabel('Name', { exact: true }).fill(MARKUP);
  await page.getByLabel('Max output tokens').fill('8');
  await page.getByLabel('Top p').fill('7');
  await page.getByLabel('Formatter').selectOption('chatml');
  await sees(page, '<|im_start|>assistant', 'Prompt');
  await press(page, 'Submit');
  await page.locator('[aria-invalid=true]:focus').waitFor();
  expect(await page.getByLabel('Top p').getAttribute('aria-invalid')).toBe('true');
  expect(await rig.api.list()).toEqual([]);
  await expectUsable(page, 'submit');

  await page.getByLabel('Top p').fill('');
  await press(page, 'Check');
  await sees(page, 'would be a', 'Prompt');
  rig.engineRules({ holdStart: true });
  await press(page, 'Submit');
  first = await idOnShow();
  await page.getByRole('progressbar', { name: 'Deploy' }).waitFor();
  await expectUsable(page, 'pending');
  // The last level fails, so there is a throughput however fast this machine is.
  rig.engineRules({ failAbove: 4 });
  await sees(page, /^deployed$/, 'Summary');
  expect(await page.getByRole('heading', { level: 1 }).textContent()).toBe(MARKUP);
  expect(await rig.api.get(first)).toMatchObject({ generation_params: { max_output_tokens: 8, top_p: 1 } });
});

it('shows its measurements, and flagged replies only when asked', async () => {
  await sees(page, '7 safe, 1 flagged', 'Family-friendly score');
  await page.getByRole('img', { name: 'Latency against concurrency' }).waitFor();
  await until('it is profiled', async () => (await rig.api.get(first)).profile!.outcome);
  expect(await page.getByText('violence').filter({ visible: true }).count()).toBe(0);
  await press(page, 'Show flagged replies');
  await sees(page, 'violence', 'Family-friendly score');
});

it("chats, and shows markup in a model's reply and in its log as text", async () => {
  await send('Hello');
  await page.getByRole('log').locator('p').nth(1).waitFor();
  expect(rig.engineSaw(first, 'request').at(-1).body.stream).toBe(true);

  await page.getByRole('button', { name: 'Send', disabled: false }).waitFor();
  rig.engineRules({ says: MARKUP });
  await send('Write some markup');
  await sees(page, MARKUP, 'Chat');
  rig.engineRules({});

  await rig.records.events.append(first, [
    { key: 'markup', type: 'log', level: 'info', source: 'job', message: `Read ${MARKUP}` },
  ]);
  await sees(page, `Read ${MARKUP}`, 'Log');
  await expectUsable(page, 'submission');
  await page.getByLabel('Search the log').fill('ONERROR');
  await until('one line is left', async () => (await page.locator('.log > div').count()) === 1);
  await page.getByText('Every field of the record').click();
  await sees(page, 'generation_params.top_k', 'Details');
  expect(await injected()).toBe(0);
});

it('resubmits with an edit, and compares the two', async () => {
  await press(page, 'Resubmit');
  expect(await page.getByLabel('Formatter').inputValue()).toBe('chatml');
  await page.getByLabel('Name', { exact: true }).fill('cooler');
  await page.getByLabel('Temperature').fill('0.5');
  await press(page, 'Submit');
  second = await idOnShow();
  expect(second).toBe(first.replace(/1$/, '2'));
  await sees(page, /^deployed$/, 'Summary');

  await page.getByRole('main').getByRole('link', { name: 'Compare' }).click();
  await page.getByLabel('Second submission').fill(first);
  await sees(page, 'generation_params.temperature', 'Settings');
  expect(await page.getByText('generation_params.top_k').count()).toBe(0);
  await expectUsable(page, 'compare');
});

it('takes a blind vote from the keyboard, and ranks by it', async () => {
  await page.goto('/arena');
  await send('Good morning');
  await page.getByRole('group', { name: 'Your vote' }).waitFor();
  expect(await page.content()).not.toContain(first);
  await expectUsable(page, 'arena');
  await page.keyboard.press('2');
  await Promise.all([sees(page, first), sees(page, second)]);

  await page.goto('/leaderboard');
  await sees(page, 'From 1 battle');
  await rig.api.importBattles(
    csvOf([...times(30, first, second), ...times(20, second, first), ...times(4, second, MARKUP)]),
  );
  await sees(page, 'From 55 battles');
  await sees(page, /^frontier$/);
  await expectUsable(page, 'leaderboard');
  expect(await injected()).toBe(0);
});

it('shows who holds a slot and who waits, and cancels', async () => {
  await page.goto('/capacity');
  const third = await rig.submit();
  await Promise.all([sees(page, first, 'Held'), sees(page, third, 'Waiting')]);
  await expectUsable(page, 'capacity');
  await press(page, third);
  await sees(page, 'Number 1 in the queue', 'Stages');
  await press(page, 'Cancel');
  await press(page, 'Yes, go on');
  await sees(page, /^cancelled$/, 'Summary');
});

it('searches and filters the list, and recovers when the server restarts', async () => {
  const shows = (count: number) =>
    until(`${count} are listed`, async () => (await page.locator('tbody tr').count()) === count);
  await press(page, 'Submissions');
  await shows(3);
  await expectUsable(page, 'submissions');
  await page.getByLabel('Status').selectOption('deployed');
  await shows(2);
  await page.getByLabel('Search').fill('COOL');
  await shows(1);

  await rig.stop('server', 'SIGKILL');
  await sees(page, 'The server is not answering');
  await rig.temporal.workflow.getHandle(second).signal('deactivate');
  await rig.start('server');
  await sees(page, 'No submission matches');
  expect(await page.getByRole('alert').count()).toBe(0);
});

it("offers a developer nothing on another's submission, and signs them out when the key is revoked", async () => {
  const { api_key, key_id } = await rig.api.createKey({ developer_uid: 'team', role: 'developer' });
  const visitor = await newVisitor(browser, rig.url, faults);
  await visitor.goto(`/submissions/${first}`);
  await visitor.getByLabel('API key').fill(api_key);
  await press(visitor, 'Sign in');
  await sees(visitor, /^deployed$/, 'Summary');
  expect(await visitor.getByRole('button', { name: 'Tear down' }).count()).toBe(0);
  await rig.api.revokeKey(key_id);
  await visitor.getByLabel('API key').waitFor();
  await visitor.context().close();
});

it('redeploys, and tears down only after a confirmation', async () => {
  await page.goto(`/submissions/${second}`);
  await press(page, 'Redeploy');
  await sees(page, /^deployed$/, 'Summary');
  await press(page, 'Tear down');
  await expectUsable(page, 'confirm');
  await page.keyboard.press('Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await rig.api.get(second)).status).toBe('deployed');
  await press(page, 'Tear down');
  await press(page, 'Yes, go on');
  await sees(page, /^torndown$/, 'Summary');
  expect(rig.engines(second)).toEqual([]);

  await press(page, 'Sign out');
  await page.getByLabel('API key').waitFor();
  expect(await page.context().cookies()).toEqual([]);
});
