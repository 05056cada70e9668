import { join } from 'node:path';
import { Kysely } from 'kysely';
import { describe, expect, test } from 'vitest';
import { MIGRATIONS } from '../../adapters/records/database/migrations.js';
import { sqliteDialect } from '../../adapters/records/database/sqlite.js';
import { SlipwayClient } from '../../client/api.js';
import { ARENA_ACTOR } from '../../domain/arena/review.js';
import { judgeGateOf } from '../../domain/submission/gate.js';
import { openSite } from './site.js';

test("a new key cannot have one of Slipway's own names, however it is spelled", async () => {
  const { api } = await openSite();
  const names = ['admin', 'Admin', '_ad.min', 'slipway', 'SLIP-WAY', 'temporal', 'reconciler', 'battles-0123abcd'];
  for (const developer_uid of [...names, ARENA_ACTOR.replace(' ', '_')]) {
    for (const role of ['developer', 'inference'] as const) {
      await expect(api.createKey({ developer_uid, role })).rejects.toThrow(/a name that Slipway uses itself/);
    }
  }
  await expect(api.createKey({ developer_uid: 'slipway', role: 'admin' })).rejects.toMatchObject({ status: 400 });
  await api.createKey({ developer_uid: 'admin', role: 'admin' });
  await api.createKey({ developer_uid: 'admin-team' });
});

test('a stored key with such a name is renamed, and keeps only what it made', async () => {
  const { api, url, root, records, settings, gateway } = await openSite();
  const holderOf = async (developer_uid: string) =>
    new SlipwayClient({ url, apiKey: (await records.keys.create({ developer_uid, role: 'developer' })).api_key });
  const admin = await holderOf('admin');
  const slipway = await holderOf('slipway');
  const namesake = await holderOf('admin-key');
  const request = { model_repo: 'acme/model' };
  const operators = (await api.submit(request)).submission_id;
  const admins = (await admin.submit(request)).submission_id;
  const slipways = (await slipway.submit(request)).submission_id;
  const own = { ...request, request, developer_uid: 'slipway', gate: judgeGateOf(settings) };
  const judge = (await records.submissions.create(own)).submission.id;
  await Promise.all([api.pin(operators), api.pin(admins), slipway.pin(slipways)]);

  const db = new Kysely({ dialect: sqliteDialect(join(root, 'slipway.db')) });
  await MIGRATIONS['0011-keys']!.up(db);
  await db.destroy();
  await gateway.catchUp();

  const owners = await Promise.all(
    [operators, admins, slipways, judge].map(async (id) => (await api.get(id)).developer_uid),
  );
  expect(owners).toEqual(['admin', 'admin-key2', 'slipway-key', 'slipway']);
  await expect(admin.signal(operators, 'teardown')).rejects.toMatchObject({ status: 403 });
  await expect(admin.unpin(operators)).rejects.toMatchObject({ status: 403 });
  await expect(slipway.signal(judge, 'teardown')).rejects.toMatchObject({ status: 403 });
  await expect(namesake.pin(admins)).rejects.toMatchObject({ status: 403 });
  expect(await admin.unpin(admins)).toMatchObject({ used_by: ['the pin of admin'] });
  expect(await slipway.unpin(slipways)).toMatchObject({ pinned: false });
});

describe('a resubmission', () => {
  const templates = {
    memory_template: 'm',
    prompt_template: 'p',
    bot_template: 'b {message}',
    user_template: 'u {message}',
    response_template: 'r',
  };
  const request = {
    model_repo: 'acme/model',
    model_name: 'one',
    generation_params: { temperature: 0, top_k: 10, stopping_words: ['a', 'b'] },
    labels: { team: 'x', run: '1' },
    formatter: { ...templates, truncate_by_message: true },
    reward_score: { weights: { helpful: 1, verbose: -1 } },
  };

  test('merges mappings, replaces lists, and removes what is null', async () => {
    const { api } = await openSite();
    const next = await api.resubmit((await api.submit(request)).submission_id, {
      model_name: null,
      generation_params: { top_p: 0.5, top_k: null, stopping_words: ['c'] },
      labels: { run: null, day: 2 },
      formatter: { bot_template: 'B {message}' },
      reward_score: { weights: { verbose: 0 } },
    });
    expect(next.request).toEqual({
      model_repo: 'acme/model',
      generation_params: { temperature: 0, top_p: 0.5, stopping_words: ['c'] },
      labels: { team: 'x', day: '2' },
      formatter: { ...request.formatter, bot_template: 'B {message}' },
      reward_score: { weights: { helpful: 1, verbose: 0 } },
    });
  });

  test('takes another form whole, and is refused if the result is no valid request', async () => {
    const { api } = await openSite();
    const changes = { formatter: 'chatml', reward_score: { label: 'helpful' } };
    const next = await api.resubmit((await api.submit(request)).submission_id, changes);
    expect(next.request).toEqual({ ...request, ...changes });
    const partial = api.resubmit(next.submission_id, { formatter: { bot_template: 'B {message}' } });
    await expect(partial).rejects.toThrow(/formatter.user_template: is required/);
  });
});
