import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AbortMultipartUploadCommand, CreateMultipartUploadCommand } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { freePort } from '../../adapters/system/ports.js';
import { ensureTools } from '../../adapters/tools/index.js';
import type { SubmissionEvent } from '../../domain/submission/events.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { placeOf } from '../support/seaweed.js';
import { until } from '../support/until.js';
import { check, settle } from './checker.js';
import { faultsInHistory, ordersOutstanding } from './history.js';
import { Ledger, type Entry, type Order } from './ledger.js';
import { isStillThere, kill } from './processes.js';
import { BUCKET, ENGINES, Site } from './site.js';
import { faultsInComparisons, faultsInRollouts } from './trials.js';
import { Watch } from './watch.js';

describe.skipIf(process.platform !== 'linux')('on an installation at rest, the checker catches', () => {
  const id = 'chaos-model_v1';
  const ledgerOf = (id: string) => Object.assign(new Ledger(), { entries: [{ key: '1', id, orders: [] }] });
  const ledger = ledgerOf(id);
  const stranger = `${BUCKET}/${'0'.repeat(32)}/model.gguf`;
  let site: Site;

  const found = () => check(site, ledger);
  const watched = async () => {
    const watch = new Watch(site);
    await watch.sample();
    return [...watch.violations];
  };

  beforeAll(async () => {
    site = new Site('team');
    await site.open();
    site.hub.addRepo('chaos/model', await makeCheckpoint(site.root));
    const generation_params = { max_output_tokens: 4, max_input_tokens: 300 };
    await site.api.submit({ model_repo: 'chaos/model', labels: { entry: '1' }, generation_params });
    expect(await settle(site, ledger, new AbortController().signal)).toEqual([]);
    expect([(await site.api.get(id)).status, await watched()]).toEqual(['deployed', []]);
    // Or the reconciler would mend what is planted.
    await Promise.all(site.daemons.filter(({ name }) => name.startsWith('worker')).map((worker) => worker.close()));
  }, 300_000);
  afterAll(() => site.close());

  it('engines that nobody holds, and too many of them', async () => {
    const { llama_server } = await ensureTools(['llama.cpp']);
    const model = join(site.root, 'stray.gguf');
    writeFileSync(model, await site.weed.read(`${(await site.api.get(id)).artifact_uri}/model.gguf`));
    const strays = [];
    while (strays.length < ENGINES) {
      const address = ['--host', '127.0.0.1', '--port', String(await freePort('127.0.0.1'))];
      strays.push(spawn(llama_server, ['--model', model, ...address, '--threads', '1'], { stdio: 'ignore' }));
    }
    const faults = await found();
    const seen = await watched();
    await Promise.all(strays.map((stray) => once((stray.kill('SIGKILL'), stray), 'exit')));
    expect(faults).toHaveLength(ENGINES);
    for (const { pid } of strays) expect(faults).toContainEqual(expect.stringContaining(`left over: ${pid} `));
    expect(seen).toContainEqual(expect.stringMatching(/^More engines ran than capacity/));
  });

  it('an object', async () => {
    await site.weed.put(stranger, 'weights');
    expect(await found()).toEqual([expect.stringMatching(/^Left over in the store: 0+\/model\.gguf/)]);
    await site.weed.delete(stranger);
  });

  it('a multipart upload', async () => {
    const { UploadId } = await site.weed.client.send(new CreateMultipartUploadCommand(placeOf(stranger)));
    expect(await found()).toEqual([expect.stringMatching(/^Left over in the store: upload of 0+\/model\.gguf/)]);
    await site.weed.client.send(new AbortMultipartUploadCommand({ ...placeOf(stranger), UploadId }));
  });

  it('a lost submission, and a duplicate', async () => {
    expect(await check(site, ledgerOf('chaos-model_v2'))).toEqual([
      'chaos-model_v2 was acknowledged, and is lost',
      `${id} is a duplicate, or was never submitted`,
    ]);
  });

  it('a change that no webhook was told of', async () => {
    const [cursor] = site.receiver.cursors;
    site.receiver.cursors.delete(cursor);
    expect(await found()).toEqual([expect.stringMatching(/has not told its webhook/)]);
    site.receiver.cursors.add(cursor);
  });

  it("a follow's Schedule", async () => {
    const action = { type: 'startWorkflow', workflowType: 'follow', taskQueue: 'none' } as const;
    const schedule = await site.temporal.schedule.create({ scheduleId: 'slipway-follow-1', spec: {}, action });
    await expect.poll(found, { timeout: 60_000 }).toEqual(['A Schedule is left: slipway-follow-1']);
    await schedule.delete();
    await expect.poll(found, { timeout: 60_000 }).toEqual([]);
  });

  it('a pause', async () => {
    await site.records.pause.set({ actor: 'reconciler', reason: 'planted' });
    expect(await watched()).toEqual([expect.stringMatching(/paused itself/)]);
    await site.records.pause.set(null);
  });

  it('a model that is said to be torn down, and runs on', async () => {
    const say = (from: string, to: string) =>
      site.postgres.query(
        `update submissions set status = '${to}';
        update events set body = replace(body, '"status":"${from}"', '"status":"${to}"')`,
        site.database,
      );
    await say('deployed', 'torndown');
    const faults = (await found()).join('\n');
    const seen = await watched();
    await say('torndown', 'deployed');
    for (const says of [/to torndown.*without a cause/, /left over.*llama-server/, /in the store/, /holds the slot/])
      expect(faults).toMatch(says);
    expect(faults).toContain(`A workflow is left running: ${id}`);
    expect(seen).toEqual([`${id} was torndown while its engine process ran`]);
  });

  it('a model that is said to be deployed, and has no engine', async () => {
    const engine = site.processes().find(({ program }) => program === 'engine')!;
    expect(kill(engine)).toBe(true);
    await until('it is gone', () => !isStillThere(engine));
    expect(kill(engine)).toBe(false);
    const faults = await found();
    expect(faults).toContain(`${id} is deployed, but has no engine`);
    expect(faults).toContainEqual(expect.stringMatching(/is deployed, but does not answer/));
  });
});

describe('in a log, the checker catches', () => {
  const became = (status: string, reason = '', more = {}) => ({
    type: 'status',
    status,
    reason,
    actor: 'slipway',
    ...more,
  });
  const order = (operation: Order['deed'], request_id?: string) => ({
    operation,
    note: operation,
    acknowledged: true,
    request_id,
  });
  const judged = (events: object[], entry: Partial<Entry> = {}, kills = 0) => {
    const log = [became('pending'), ...events] as SubmissionEvent[];
    const history = { entry: { key: '1', orders: [], ...entry }, events: log, kills, fillings: [] };
    return [...faultsInHistory(history), ...ordersOutstanding(history)].join('\n');
  };

  it('an illegal transition', () => {
    expect(judged([became('deployed'), became('pending')])).toMatch(/deployed to pending.*illegal/);
  });

  it('a failure that nothing explains', () => {
    const killed = [became('failed', 'The convert job was killed 10 times')];
    expect(judged(killed, {}, 9)).toMatch(/without a cause/);
    expect(judged(killed, {}, 10)).toBe('');
    expect(judged([became('failed', 'The store is down')], { refusal: /a NaN/ }, 99)).toMatch(/without a cause/);
    expect(judged([became('failed', 'It was terminated', { actor: 'reconciler' })])).toMatch(/without a cause/);
    expect(judged([{ message: 'Oops' }, { type: 'stage', stage: 'profile', outcome: 'failed' }])).toMatch(/Oops/);
  });

  it('a full disk that was not', () => {
    expect(judged([became('failed', 'Cannot write: the disk is full')])).toMatch(/without a cause/);
  });

  it('a broken checkpoint that was deployed', () => {
    expect(judged([became('deployed')], { refusal: /a NaN/ })).toMatch(/without a cause/);
  });

  it('a signal that was lost, dropped or applied twice', () => {
    const orders = [order('deactivate', 'a')];
    const deployed = became('deployed');
    const dropped = { type: 'signal', signal: 'deactivate', request_id: 'a' };
    const applied = became('inactive', 'By admin: deactivate', { request_id: 'a' });
    expect(judged([deployed, applied], { orders })).toBe('');
    expect(judged([deployed], { orders })).toMatch(/had no effect/);
    expect(judged([deployed], { orders: [order('Cancel')] })).toMatch(/had no effect/);
    expect(judged([deployed, dropped], { orders })).toMatch(/changed no status/);
    expect(judged([deployed, applied, dropped], { orders })).toMatch(/twice/);
  });
});

describe('in what the API says, the checker catches', () => {
  it('a comparison that ended short by itself, or left a loser deployed', async () => {
    const judged = (status: string, ending?: string, deployed = 'a') => {
      const comparison = { comparison_id: 'c', status, recommended: 'a', recommendation: 'why', models: ['a', 'b'] };
      const api = { listComparisons: () => [comparison] };
      const records = [{ submission_id: deployed, status: 'deployed' }];
      return faultsInComparisons({ api }, { comparisons: [{ id: 'c', endings: [ending] }] }, records);
    };
    expect([await judged('done'), await judged('failed', 'Terminate')]).toEqual([[], []]);
    expect([await judged('running'), await judged('failed', 'cancel')]).toEqual([
      ['c is running (why)'],
      ['c is failed (why)'],
    ]);
    expect(await judged('done', undefined, 'b')).toEqual(['c has left b deployed']);
  });

  it('a rollout that ended short by itself, or whose alias disagrees', async () => {
    const judged = (status: string, moves: number, ending?: string) => {
      const api = {
        rollout: () => ({ status, reason: 'Aborted by admin', candidate: 'b' }),
        aliasHistory: () => Array.from({ length: moves }, () => ({ submission_id: 'b' })),
      };
      return faultsInRollouts({ api }, { rollouts: [{ id: 'r', endings: [ending] }], faults: [] });
    };
    expect([await judged('promoted', 1), await judged('rolled_back', 0, 'abort')]).toEqual([[], []]);
    expect(await judged('rolled_back', 0)).toEqual(['r is rolled_back: Aborted by admin']);
    expect(await judged('rolled_back', 1, 'abort')).toEqual(['r is rolled_back, and moved the alias 1 times']);
    expect(await judged('promoted', 2)).toEqual(['r is promoted, and moved the alias 2 times']);
  });
});
