import { once } from 'node:events';
import { request } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { SlipwayClient } from '../../client/api.js';
import { makeCertificate } from '../stack/certificates.js';
import { expectUsable, faultOf, field, newVisitor, press, region, sees, tabTo } from './support.js';
import { visits } from './visit.js';

const visit = visits();

it('never acts as another user than it names', async () => {
  const { page, api, signIn } = await visit();
  // As a tab in the background does, it learns nothing until it acts.
  await page.addInitScript("Object.defineProperty(document, 'hidden', { value: true })");
  await page.goto('/submit');
  await field(page, 'Model').fill('acme/whose');
  await signIn((await api.createKey({ developer_uid: 'ines' })).api_key);
  await press(page, 'Submit');
  await sees(page, 'Another tab has signed in as ines, so this one no longer acts as admin');
  await sees(page, 'ines, developer');
  expect(await api.list()).toEqual([]);
  await press(page, 'Submit');
  await page.waitForURL(/submissions\//);
  expect(await api.list()).toMatchObject([{ model_repo: 'acme/whose', developer_uid: 'ines' }]);
});

it('has a page at every address, and for a used link', async () => {
  const { page, api } = await visit();
  await page.goto('/submit/');
  await field(page, 'Model').waitFor();
  await page.goto('/nope');
  await sees(page, 'There is no such page');
  await expectUsable(page, 'nope');
  const link = await api.signInPath();
  await page.request.post('/api/session/redeem', { data: { link: link.split('=')[1] } });
  await page.goto(link);
  await sees(page, 'That link no longer works. You are still signed in as admin.');
  await sees(page, 'Nothing has been submitted yet');
  expect((await page.goto('/api/nope'))!.status()).toBe(404);
});

it('signs in and acts behind a TLS proxy, with a secure cookie', async () => {
  const { browser, url, apiKey, root, faults, api } = await visit();
  const proxy = createServer(makeCertificate(root, 'proxy'), (incoming, outgoing) => {
    const forwarded = request(url + incoming.url, { method: incoming.method, headers: incoming.headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const page = await newVisitor(browser, `https://127.0.0.1:${(proxy.address() as AddressInfo).port}`, faults);
  onTestFinished(() =>
    page
      .context()
      .close()
      .then(() => proxy.close().closeAllConnections()),
  );
  await page.goto('/submit');
  await field(page, 'API key').fill(apiKey);
  await page.keyboard.press('Enter');
  await field(page, 'Model').fill('acme/proxied');
  await press(page, 'Submit');
  await page.waitForURL(/submissions\//);
  expect(await page.context().cookies()).toMatchObject([{ secure: true, httpOnly: true }]);
  expect(await api.list()).toHaveLength(1);
});

it('makes, limits and revokes a key by the keyboard, and counts its requests', async () => {
  const { page, api, url, says } = await visit();
  const id = await says('Hi');
  await page.goto('/keys');
  await tabTo(page, 'New key', 'Enter');
  await page.keyboard.type('ci');
  await tabTo(page, 'Rate');
  await page.keyboard.type('often');
  await tabTo(page, 'Create', 'Enter');
  expect(await faultOf(page, 'Rate', { isFocused: true })).toMatch(/such as 60\/min/);
  await expectUsable(page, 'new-key');
  await page.keyboard.press('Control+a');
  await page.keyboard.type('60/min');
  await tabTo(page, 'Create', 'Enter');
  const apiKey = (await page.getByRole('group', { name: 'The new key' }).textContent())!;
  await new SlipwayClient({ url, apiKey }).chat(id, { chat_history: [{ sender: 'User', message: 'Hi' }] });

  await tabTo(page, 'Limit', 'Enter');
  await page.keyboard.type('production');
  await api.updateKey((await api.listKeys())[0]!.key_id, { rate: '9/h' });
  await tabTo(page, 'Save', 'Enter');
  await sees(page, '9/h; may move production');
  await expectUsable(page, 'keys');
  await tabTo(page, 'Revoke', 'Enter');
  await tabTo(page, 'Yes, go on', 'Enter');
  await sees(page, /^revoked$/);

  await tabTo(page, 'Usage', 'Enter');
  await sees(page, id);
  await field(page, 'Count by').selectOption('developer');
  await page.getByRole('row', { name: /^ci 1 0 \d+ 1$/ }).waitFor();
  await expectUsable(page, 'usage');
  expect(await region(page, 'The new key of ci').count()).toBe(0);
});
