import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { longList } from '../../domain/parsing/fields.js';
import { extentOf } from '../../domain/parsing/limits.js';
import { submissionBody } from '../../domain/submission/request.js';
import { Pacer } from '../../server/support/pacer.js';
import { openSite, saying } from '../inference/site.js';
import { until } from '../support/until.js';

const keys = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`k${at}`, 1]));

async function openPoster() {
  const site = await openSite();
  async function post(path: string, body: string, key = site.apiKey) {
    const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
    const response = await fetch(site.url + path, { method: 'POST', headers, body });
    return `${response.status} ${(await response.json()).error?.message}`;
  }
  return { ...site, post };
}

test('a body is measured without being parsed, and what is in a text does not count', () => {
  const body = { a: [1, 2, { b: '{:,[', 'c:': 1, d: { e: 1 }, f: 1 }], g: '\\', h: '",:' };
  expect(extentOf(JSON.stringify(body))).toEqual({ entries: 11, keys: 4 });
});

test('a body with too many keys or entries is refused unparsed, with or without a key or a route', async () => {
  const { post } = await openPoster();
  // Each lacks its last bracket, which a parser would object to.
  const [wide, long] = [keys(90_000), { inputs: Array(340_000).fill({}) }].map((each) =>
    JSON.stringify(each).slice(0, -1),
  );
  for (const path of ['/models/x/predict', '/v1/completions', '/api/submissions', '/api/session/redeem', '/nowhere']) {
    expect(await post(path, wide!)).toMatch(/^400 .*over 2000 keys/s);
    expect(await post(path, long!)).toMatch(/^400 .*over 150000 entries/s);
  }
  expect(await post('/api/session/redeem', wide!, 'none')).toMatch(/^400 .*over 2000 keys/s);

  const fullest = JSON.stringify({
    inputs: Array(4).fill({ chat_history: Array(9300).fill({ sender: 'U', message: '' }) }),
  });
  expect(fullest.length).toBeGreaterThan(0.99 * 2 ** 20);
  expect(await post('/models/x/predict', fullest)).toMatch(/^404 /);
});

test('validation reads a list no further than its limit, and a template no further than 30 faults', () => {
  const look = vi.fn(() => true);
  const { error } = longList(z.array(z.unknown().refine(look)).max(20)).safeParse(Array(100_000).fill(1));
  expect(error?.issues).toMatchObject([{ code: 'too_big', maximum: 20 }]);
  expect(look.mock.calls.length).toBeLessThanOrEqual(2 * 21);

  const formatter = submissionBody.shape.formatter.unwrap().options[1];
  expect(formatter.shape.bot_template.safeParse('{x}'.repeat(3000)).error?.issues).toHaveLength(30);
});

test("while one caller's large bodies wait, its small ones and the large ones of others are answered", async () => {
  const { api, deploy, post } = await openPoster();
  const id = await deploy(saying('Hello'));
  const { api_key } = await api.createKey({ developer_uid: 'shop', role: 'inference' });
  const large = JSON.stringify({ chat_history: Array(1000).fill({ sender: 'User', message: 'Hi' }), seed: 'none' });

  // The shop's first body seems to take an hour, so the rest of its line is not due while the test lasts.
  const add: Pacer['add'] = Reflect.get(Pacer.prototype, 'add');
  const now = performance.now.bind(performance);
  const added = vi.spyOn(Pacer.prototype, 'add').mockImplementationOnce(function (this: Pacer, name, size, work) {
    return add.call(this, name, size, () => {
      work();
      vi.spyOn(performance, 'now').mockReturnValueOnce(now() + 3_600_000);
    });
  });
  const answers: string[] = [];
  for (let sent = 0; sent < 8; sent++) {
    post(`/models/${id}/chat`, large, api_key).then(
      (answer) => answers.push(answer),
      () => undefined,
    );
  }
  await until('all have arrived', () => added.mock.calls.length === 8 && answers.length > 0);
  expect(await post(`/models/${id}/chat`, '{"chat_history": []}', api_key)).toMatch(/^200 /);
  expect(await post(`/models/${id}/chat`, large)).toMatch(/^400 .*seed/s);
  expect(answers).toHaveLength(1);
  vi.restoreAllMocks();
});

test('a line has a quarter of the thread, and only so much may wait in it', () => {
  vi.useFakeTimers();
  try {
    let busy = 0;
    const start = Date.now();
    vi.spyOn(performance, 'now').mockImplementation(() => Date.now() - start + busy);
    const pacer = new Pacer(30);
    const began: number[] = [];
    const work = () => {
      began.push(performance.now());
      busy += 50;
    };
    expect([1, 2, 3, 4].map(() => pacer.add('shop', 10, work))).toEqual([true, true, true, false]);
    vi.runAllTimers();
    expect(began).toEqual([0, 200, 400]);
    expect(pacer.add('shop', 30, work)).toBe(true);
  } finally {
    vi.restoreAllMocks();
    vi.useRealTimers();
  }
});
