import { mkdirSync, renameSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { csvOf, times } from '../arena/support.js';
import { slipway } from '../cli/support.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { HUB_TOKEN } from '../support/hub.js';
import { startModerations, type Moderations } from '../support/moderations.js';
import { Rig } from '../support/rig.js';
import { startSeaweed, type Seaweed } from '../support/seaweed.js';
import { makeAdapter } from '../support/tiny-adapter.js';
import { until } from '../support/until.js';
import { launchChromium } from './chromium.js';
import { expectUsable, faultOf, field, newVisitor, press, sees } from './support.js';

// One visit from start to end: each test goes on where the one before stopped.
const rig = new Rig();
const MARKUP = '<img src=x onerror=alert(1)><b>bold</b>';
const faults: string[] = [];
let browser: Browser, page: Page, judge: Moderations, weed: Seaweed, first: string, second: string;

const idOnShow = async () => (await page.waitForURL(/submissions\//), page.url().split('/').at(-1)!);
const injected = () => page.locator('main img, main b').count();
async function send(message: string) {
  await page.getByLabel('Message').fill(message);
  await page.keyboard.press('Enter');
}

beforeAll(async () => {
  [browser, judge, weed] = await Promise.all([launchChromium(), startModerations(), startSeaweed()]);
  judge.rule = () => (judge.inputs.length === 2 ? ['violence'] : []);
  await rig.open(
    {
      capacity: { engines: 2 },
      profile: { isolated: false, samples: 4, levels: [1, 2, 8] },
      safety: { samples: 8, concurrency: 1, judge: { type: 'moderations', url: judge.url } },
    },
    weed.env,
  );
  page = await newVisitor(browser, rig.url, faults);
});
afterAll(() => Promise.all([browser.close(), rig.close(), judge.close(), weed.close()]));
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

it('puts what a real check finds at its field, until that is mended', async () => {
  const checks = async (model: string) => {
    await field(page, 'Model').fill(model);
    await page.locator('[aria-invalid=true]').waitFor({ state: 'detached' });
    await press(page, 'Check');
  };
  const refusal = (label: string) => faultOf(page, label, { isFocused: true });
  const whole = await makeCheckpoint(rig.root);
  const cut = await makeCheckpoint(rig.root);
  truncateSync(join(cut, 'model.safetensors'), 20_000);
  await press(page, 'Submit a model');
  await checks(cut);
  expect(await refusal('Model')).toMatch(/model\.safetensors/);
  await checks(join(rig.root, 'missing'));
  expect(await refusal('Model')).toMatch(/missing/);

  await field(page, 'Max input tokens').fill('900000');
  await checks(whole);
  expect(await refusal('Max input tokens')).toMatch(
    /^[^]*“Max input tokens” \(900000\) and “Max output tokens”.*context/,
  );
  await field(page, 'Max input tokens').fill('1');
  await checks(whole);
  expect(await refusal('Max input tokens')).toMatch(/leaves no room for a message/);
  await press(page, 'Start again');

  rig.hub.addRepo('acme/gated', whole, { gated: true });
  await checks('acme/gated');
  expect(await refusal('Model')).toMatch(/gated/);
  await field(page, 'Hub token').fill(HUB_TOKEN);
  await press(page, 'Check');
  await sees(page, 'acme-gated_v1 would be a');
  await weed.putFolder('s3://models/run', whole);
  await checks('s3://models/run');
  await sees(page, /run_v1 would be a/);

  await page.locator('input[type=file]').setInputFiles(await makeAdapter(rig.root, await rig.newRepo()));
  await until('it is uploaded', async () => (await field(page, 'Model').inputValue()).startsWith('upload'));
  await press(page, 'Check');
  await sees(page, 'merged with its base acme/model-1');
  await press(page, 'Start again');
  await press(page, 'Overview');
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
  await sees(page, 'would be a');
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
  await field(page, 'Second model').fill(first);
  await sees(page, 'Temperature', 'Settings');
  expect(await page.getByText('Top k').count()).toBe(0);
  await expectUsable(page, 'compare');
});

it('takes a blind vote from the keyboard, and ranks by it', async () => {
  await page.goto('/arena');
  await send('Good morning');
  await page.getByRole('group', { name: 'Your vote' }).waitFor();
  expect(await page.content()).not.toContain(first);
  await expectUsable(page, 'arena');
  for (const key of ['Escape', '2']) await page.keyboard.press(key);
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
  await Promise.all([sees(page, first, 'Holding a slot'), sees(page, third, 'Waiting for a slot')]);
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
  await press(page, 'Overview');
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

it('puts a model to sleep, and wakes it', async () => {
  await page.goto(`/submissions/${first}`);
  await press(page, 'Sleep');
  await sees(page, /^asleep$/, 'Summary');
  await press(page, 'Wake');
  await sees(page, /^deployed$/, 'Summary');
  expect(rig.engineSaw(first, 'start')).toHaveLength(2);
});

it('redeploys, tears down only after a confirmation, and says so while the worker is frozen', async () => {
  await page.goto(`/submissions/${second}`);
  await press(page, 'Redeploy');
  await sees(page, /^deployed$/, 'Summary');
  await press(page, 'Tear down');
  await expectUsable(page, 'confirm');
  await page.keyboard.press('Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await rig.api.get(second)).status).toBe('deployed');
  process.kill(rig.pidOf('worker'), 'SIGSTOP');
  await press(page, 'Tear down');
  await press(page, 'Yes, go on');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  await page.reload();
  await sees(page, /^Tear down: sent by admin .*, waiting for a worker/);
  process.kill(rig.pidOf('worker'), 'SIGCONT');
  await sees(page, /^torn down$/, 'Summary');
  expect([rig.engines(second), await page.getByText('waiting for a worker').count()]).toEqual([[], 0]);
});

it('submits every checkpoint of a run, and follows and unfollows it', async () => {
  const run = join(rig.root, 'run');
  mkdirSync(run);
  for (const step of [10, 20])
    renameSync(await makeCheckpoint(rig.root, { seed: step }), join(run, `checkpoint-${step}`));
  const submits = async (model: string, what: string) => {
    await page.goto('/submit');
    await field(page, 'Model').fill(model);
    await field(page, 'What to submit').selectOption(what);
    await press(page, 'Submit');
  };
  await submits(run, 'Every checkpoint that is there now');
  for (const step of [10, 20]) await sees(page, `step=${step}`, 'Submissions');
  await rig.tearDownAll();
  await submits('s3://models/later', 'Each new checkpoint, as it appears');
  await sees(page, 's3://models/later', 'Followed sources');
  await press(page, 'Unfollow');
  await press(page, 'Yes, go on');
  await page.getByText('Followed sources').waitFor({ state: 'detached' });
  expect(await rig.api.listFollows()).toEqual([]);

  await press(page, 'Sign out');
  await page.getByLabel('API key').waitFor();
  expect(await page.context().cookies()).toEqual([]);
});
