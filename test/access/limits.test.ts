import { expect, it, vi } from 'vitest';
import { SlipwayClient } from '../../client/api.js';
import { keyChange } from '../../domain/access/keys.js';
import { openSite, saying } from '../inference/site.js';

const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };

async function open() {
  const site = await openSite();
  const one = await site.deploy(saying('a', 'b'));
  const two = await site.deploy(saying('c'));
  await site.api.setAlias('live', one);
  async function keyFor(developer_uid: string, limits = {}) {
    const { api_key, key_id } = await site.api.createKey({ developer_uid, ...limits });
    const get = (path: string) => fetch(site.url + path, { headers: { authorization: `Bearer ${api_key}` } });
    return { key_id, api_key, get, client: new SlipwayClient({ url: site.url, apiKey: api_key }) };
  }
  return { ...site, one, two, keyFor };
}

it('lets a limited key reach only its models, by any route', async () => {
  const { api, keyFor, one, two } = await open();
  const { client, get, key_id } = await keyFor('shop', { models: ['live'] });
  expect((await client.chat('live', hello)).model_name).toBe(one);
  for (const name of [one, two, 'nothing']) {
    await expect(client.chat(name, hello)).rejects.toThrow('This key may ask only live');
    await expect(client.checkModel(name)).rejects.toMatchObject({ status: 403 });
  }
  expect((await (await get('/v1/models')).json()).data.map(({ id }) => id)).toEqual(['live']);
  await expect(client.battle(hello)).rejects.toThrow('There are 0');
  await expect(client.list()).rejects.toMatchObject({ status: 403 });
  await expect(keyFor('ines', { models: ['live'], role: 'developer' })).rejects.toThrow('Only an inference key');

  await api.updateKey(key_id, { models: null });
  expect((await client.chat(two, hello)).model_name).toBe(two);
});

it('holds a key to its rate and its date', async () => {
  const { api, url, keyFor } = await open();
  const { client, api_key, key_id } = await keyFor('shop', { rate: '2/h', expires_at: '1d' });
  await Promise.all([client.chat('live', hello), client.chat('live', hello)]);
  const headers = { authorization: `Bearer ${api_key}`, 'content-type': 'application/json' };
  const refused = await fetch(`${url}/v1/completions`, {
    method: 'POST',
    headers,
    body: '{"model": "live", "prompt": "a"}',
  });
  expect([refused.status, (await refused.json()).error.code]).toEqual([429, 'rate_limit_exceeded']);
  expect(Number(refused.headers.get('retry-after'))).toBeGreaterThan(1500);
  expect(await api.updateKey(key_id, { rate: null })).toMatchObject({ rate: null, expires_at: expect.any(String) });
  await client.chat('live', hello);

  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * 86_400_000 });
  await expect(client.list().finally(() => vi.useRealTimers())).rejects.toThrow('The API key expired at');
});

it.each([
  [{ rate: ' 60 per Minute' }, { rate: { requests: 60, seconds: 60 } }],
  [{ expires_at: '2999-01-31' }, { expires_at: '2999-01-31T23:59:59.999Z' }],
  [{ expires_at: '2999-01-31t12:00:00+02:00' }, { expires_at: '2999-01-31T10:00:00.000Z' }],
  [{ rate: '60' }, /such as 60\/min/],
  [{ expires_at: '01/02/2999' }, /such as 2027-01-31/],
  [{ expires_at: '2999' }, /such as 2027-01-31/],
  [{ expires_at: '2999-02-30' }, /such as 2027-01-31/],
  [{ expires_at: '2001-01-01' }, /has passed/],
])('reads %j', (given, expected) => {
  const { data, error } = keyChange.safeParse(given);
  if (expected instanceof RegExp) expect(error.issues[0].message).toMatch(expected);
  else expect(data).toEqual(expected);
});

it('lets a developer move the one alias that an admin allows, and not lower its bar', async () => {
  const { api, keyFor, one, two } = await open();
  const { client, key_id } = await keyFor('ci');
  await expect(client.setAlias('live', two)).rejects.toThrow(`keys update ${key_id} --may-move live`);
  await api.updateKey(key_id, { may_move: ['live'] });
  expect(await client.setAlias('live', two)).toMatchObject({ actor: 'ci' });
  expect(await client.rollBackAlias('live')).toMatchObject({ submission_id: one });
  await client.startRollout({ alias: 'live', submission_id: two });

  const { client: other } = await keyFor('bo', { may_move: ['staging'] });
  for (const attempt of [
    () => client.setAlias('staging', two),
    () => client.setAliasRequirement('live', null),
    () => client.updateKey(key_id, { may_move: ['staging'] }),
    () => other.steerRollout('live', 'abort'),
    () => other.rollBackAlias('live'),
  ])
    await expect(attempt()).rejects.toMatchObject({ status: 403 });
  expect(await client.steerRollout('live', 'abort')).toMatchObject({ status: 'rolled_back' });
});

it('counts requests and tokens by key, alias and model, and shows a developer only their own', async () => {
  const { api, url, apiKey, keyFor, one, two } = await open();
  const { client, key_id } = await keyFor('ines');
  const { input_tokens } = await client.chat('live', hello);
  await client.chat('live', hello, { onText: () => {} });
  await expect(client.chat('nothing', hello)).rejects.toThrow('There is no model');
  await api.chat(two, hello);

  const own = { key_id, developer_uid: 'ines' };
  const rows = [
    {
      ...own,
      alias: 'live',
      submission_id: one,
      requests: 2,
      failed: 0,
      input_tokens: 2 * input_tokens,
      output_tokens: 4,
    },
    { ...own, alias: null, submission_id: null, requests: 1, failed: 1, input_tokens: 0, output_tokens: 0 },
  ];
  expect((await client.usage()).rows).toEqual(rows);
  expect((await api.usage({ by: ['key'] })).rows).toMatchObject([
    { key_id, requests: 3 },
    { key_id: null, output_tokens: 1 },
  ]);
  const metrics = await (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${apiKey}` } })).text();
  expect(metrics).toContain(
    `slipway_usage_output_tokens_total{key_id="${key_id}",developer_uid="ines",alias="live",submission_id="${one}"} 4`,
  );
});
