import { request, type IncomingMessage } from 'node:http';
import { expect, it, onTestFinished, vi } from 'vitest';
import { frontierOf } from '../../domain/arena/frontier.js';
import { openSite } from '../inference/site.js';

/** fetch lets no caller set Host or Sec-Fetch-Site. */
function ask(url: string, headers: Record<string, string> = {}, method = 'GET', body?: object) {
  return new Promise<IncomingMessage>((resolve, reject) => {
    const options = { method, headers: { 'content-type': 'application/json', ...headers } };
    request(url, options, (response) => resolve(response.resume()))
      .on('error', reject)
      .end(JSON.stringify(body));
  });
}
const statusOf = async (...args: Parameters<typeof ask>) => (await ask(...args)).statusCode;
const cookieOf = ({ headers }: IncomingMessage) => headers['set-cookie']![0]!.split(';')[0]!;

it('keeps a key as a cookie that does not show it, for its own pages only and for a week', async () => {
  const { url, apiKey } = await openSite();
  const cookie = cookieOf(await ask(`${url}/api/session`, { authorization: `Bearer ${apiKey}` }, 'POST'));
  expect(Buffer.from(cookie.split('=')[1]!, 'base64url').toString('latin1')).not.toContain(apiKey);
  const list = (headers: object) => statusOf(`${url}/api/submissions`, { cookie, ...headers });
  expect(await list({ origin: url, 'sec-fetch-site': 'same-origin' })).toBe(200);
  expect(await list({ origin: 'http://127.0.0.1:1' })).toBe(403);
  expect(await list({ origin: 'null' })).toBe(403);
  expect(await list({ 'sec-fetch-site': 'same-site' })).toBe(401);
  expect(await list({ cookie: cookie.slice(0, -4) })).toBe(401);

  vi.setSystemTime(Date.now() + 8 * 86_400_000);
  onTestFinished(() => void vi.useRealTimers());
  expect(await list({})).toBe(401);
});

it('takes a link once and only while it is new, and a link is no cookie', async () => {
  const { url, api } = await openSite();
  const newLink = async () => (await api.signInPath()).split('=')[1]!;
  const redeem = (link: string) => ask(`${url}/api/session/redeem`, {}, 'POST', { link });
  const used = await newLink();
  const late = await newLink();
  const answers = await Promise.all([redeem(used), redeem(used), redeem(`${used}=`)]);
  expect(answers.map(({ statusCode }) => statusCode).sort()).toEqual([200, 401, 401]);
  const [name, session] = cookieOf(answers.find(({ statusCode }) => statusCode === 200)!).split('=');
  expect(await statusOf(`${url}/api/session`, { cookie: `${name}=${late}` })).toBe(401);
  expect((await redeem(session!)).statusCode).toBe(401);

  vi.setSystemTime(Date.now() + 121_000);
  onTestFinished(() => void vi.useRealTimers());
  expect((await redeem(late)).statusCode).toBe(401);
});

it('answers only as an address or a name that it was given, with a strict policy', async () => {
  const { url } = await openSite({ server: { allowed_hosts: ['Inner.test'], public_url: 'https://outer.test' } });
  const hosts = ['localhost:80', '[::1]:7480', 'inner.test', 'outer.test', 'other.test', 'localhost.other.test'];
  expect(await Promise.all(hosts.map((host) => statusOf(url, { host })))).toEqual([200, 200, 200, 200, 403, 403]);
  expect(await statusOf(url, { origin: 'https://outer.test' })).toBe(200);
  expect((await ask(url)).headers['content-security-policy']).toMatch(/default-src 'none';script-src 'self';/);
});

it('searches submissions and logs for text as it is typed, and pages back through a log', async () => {
  const { api, records, submit } = await openSite();
  const { id } = await submit('acme/a_b');
  await submit('acme/axb');
  expect((await api.page({ q: 'A_B' })).submissions.map((each) => each.submission_id)).toEqual([id]);

  const messages = ['100% "done"', '1000 done', 'C:\\models', 'last'];
  const before = await api.revision();
  await records.events.append(
    id,
    messages.map((message) => ({ key: message, type: 'log', level: 'info', source: 'job', message })),
  );
  await vi.waitFor(async () => expect(await api.revision()).not.toBe(before));
  const found = async (query: object) => (await api.log(id, query)).events.map(({ message }) => message);
  expect(await found({ q: '0% "D' })).toEqual([messages[0]]);
  expect(await found({ q: ':\\m' })).toEqual([messages[2]]);
  expect(await found({ q: 'level' })).toEqual([]);
  const { earlier } = await api.log(id, { limit: 2 });
  expect(await found({ limit: 2, before: earlier })).toEqual(messages.slice(0, 2));
});

it('marks the models that nothing beats on both measures', () => {
  const points = [
    [1, 9],
    [1, 8],
    [2, 5],
    [3, 5],
    [3, 5],
    [2, 1],
    [4, 2],
  ].map(([x, y]) => ({ x, y }));
  expect(frontierOf(points).map(({ x, y }) => `${x},${y}`)).toEqual(['1,9', '3,5', '3,5', '4,2']);
});
