import { randomBytes, randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { openRecords } from '../../adapters/records/index.js';
import { LocalRuntime } from '../../adapters/runtime/local/index.js';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { createStore, type Store } from '../../adapters/store/index.js';
import { SEARCH_ATTRIBUTES } from '../../domain/support/temporal-names.js';
import { slipway } from '../cli/support.js';
import { submitAndHold } from '../support/stages.js';
import { Rig } from '../support/rig.js';
import { startSeaweed, type Seaweed } from '../support/seaweed.js';
import { until } from '../support/until.js';
import { copyDatabase, withDatabase } from '../support/durability/database.js';

const SETTINGS = {
  latency_check: { rule: 'best_round', requests: 1 },
  store_keep: '200ms',
  reconciler: { interval: '200ms', max_orphans: 2 },
};
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
const generation_params = { max_output_tokens: 2, max_input_tokens: 100 };

async function plant(home: string, name: string, owner = name) {
  const commandOf = () => Promise.resolve(['sh', '-c', 'exec sleep 600']);
  const runtime = new LocalRuntime({ home, env: { PATH: process.env.PATH }, commandOf });
  const ref = { name, lease: 'planted' };
  await runtime.ensure(ref, runtime.render({ kind: 'job', name, owner, program: 'convert', args: [] }));
  return { ref, remove: () => runtime.remove(ref), state: async () => (await runtime.observe(ref)).state };
}

describe('the reconciler', () => {
  const rig = new Rig();
  const records = join(rig.home, 'slipway.db');
  const temporal = join(rig.root, 'temporal.db');
  const deploy = () => rig.deploy({ generation_params });
  const says = (text: string) => until(`the worker says ${text}`, () => rig.outputOf('worker').includes(text));
  const isPaused = () => until('it has paused', () => rig.records.pause.get());

  /** Its lease has ended, as when an attempt woke after the clean-up. */
  async function plantOrphan(name: string, owner = name) {
    await rig.records.revocations.revoke({ name, lease: 'planted' });
    return plant(rig.home, name, owner);
  }

  /** Returns once a whole pass has gone by: a dead engine is found twice. */
  async function passesGoBy(canary: string) {
    for (let times = 0; times < 2; times++) {
      const before = (await rig.lines(canary, /The engine is back/)).length;
      process.kill(rig.engines(canary)[0]!.pid, 'SIGKILL');
      await rig.logs(canary, /The engine is back/, before + 1);
    }
  }

  async function restore(files: string[]) {
    const roles = files.includes(temporal)
      ? (['worker', 'server', 'temporal'] as const)
      : (['worker', 'server'] as const);
    for (const role of roles) await rig.stop(role, 'SIGTERM');
    await rig.records.close();
    for (const file of files) copyDatabase(`${file}.backup`, file);
    await Promise.all(roles.map((role) => rig.start(role)));
    rig.records = await openRecords(records);
  }

  beforeAll(() => rig.open(SETTINGS));
  afterAll(() => rig.close());
  afterEach(async () => {
    rig.engineRules({});
    expect(await rig.records.pause.get()).toBeNull();
    await rig.tearDownAll();
    await until('no engine is left', () => rig.engines().length === 0);
  });

  it('has its first run counted by the schedule, so that no second starts beside it', async () => {
    const schedule = rig.temporal.schedule.getHandle('slipway-reconciler');
    const { info } = await until('a run has begun', async () => {
      const described = await schedule.describe();
      return described.info.recentActions.length > 0 && described;
    });
    expect(info.runningActions.map(({ workflow }) => workflow.workflowId)).toEqual([
      info.recentActions[0]!.action.workflow.workflowId,
    ]);
  });

  it("removes an orphan, and leaves alone what is being created, a running workflow's workload and another home's", async () => {
    const canary = await deploy();
    const starting = await submitAndHold(rig, 'deploy');
    const spared = [await plantOrphan('beside', canary), await plant(`${rig.home} two`, 'elsewhere')];
    const orphan = await plantOrphan('orphan');
    await until('the orphan is gone', async () => (await orphan.state()) === 'absent');
    starting.release();
    await rig.reaches(starting.id, 'deployed');
    expect(rig.engineSaw(starting.id, 'start')).toHaveLength(1);
    for (const workload of spared) {
      expect(await workload.state()).toBe('running');
      await workload.remove();
    }
  });

  it('removes nothing, and says so, when it finds many orphans at once', async () => {
    await rig.api.pause();
    const orphans = await Promise.all(['a', 'b', 'c'].map((name) => plantOrphan(name)));
    await says('Found 3 orphans at once');
    await rig.api.resume();
    await passesGoBy(await deploy());
    expect(await Promise.all(orphans.map(({ state }) => state()))).toEqual(['running', 'running', 'running']);
    for (const orphan of orphans) await orphan.remove();
  });

  it('removes nothing while it cannot read the records', async () => {
    const rename = (from: string, to: string) =>
      withDatabase(records, (db) => db.exec(`alter table ${from} rename to ${to}`));
    const id = await deploy();
    const engines = rig.engines();
    rename('holds', 'hidden');
    await says('Did nothing, because the records');
    const orphan = await plantOrphan('unseen');
    await rig.temporal.workflow.getHandle(id).terminate();
    await expect(rig.api.reconcilerPlan()).rejects.toThrow(/cannot see.*holds/);
    expect([await orphan.state(), rig.engines()]).toEqual(['running', engines]);
    rename('hidden', 'holds');
    await rig.reaches(id, 'failed');
    await until('the orphan is gone', async () => (await orphan.state()) === 'absent');
  });

  it('removes nothing while it cannot read Temporal', async () => {
    await rig.stop('temporal', 'SIGKILL');
    const orphan = await plantOrphan('in-the-dark');
    await until('a pass has failed', () => /Did nothing.*(UNAVAILABLE|connect)/i.test(rig.outputOf('worker')));
    expect(await orphan.state()).toBe('running');
    await rig.start('temporal');
    await until('the orphan is gone', async () => (await orphan.state()) === 'absent');
  });

  it('does not bring back a model that is being torn down', async () => {
    const [id, canary] = await Promise.all([deploy(), deploy()]);
    // As a teardown leaves it when its worker dies just after the fence.
    await rig.stop('worker', 'SIGTERM');
    await rig.records.phases.fence({ submission_id: id, phase: 1 }, 'cancelled');
    process.kill(rig.engines(id)[0]!.pid, 'SIGKILL');
    const handle = rig.temporal.workflow.getHandle(id);
    for (const signal of ['repair', 'teardown', 'repair']) await handle.signal(signal);
    await rig.start('worker');
    await rig.reaches(id, 'torndown');
    await passesGoBy(canary);
    expect([rig.engineSaw(id, 'start').length, rig.engines(id)]).toEqual([1, []]);
  });

  it('ends a workflow that is behind its final record', async () => {
    const id = await deploy();
    await rig.api.signalAndWait(id, 'deactivate');
    const ending = "update submissions set status = 'torndown', phase = phase + 1, status_changed_at = ? where id = ?";
    withDatabase(records, (db) => db.prepare(ending).run(new Date(0).toISOString(), id));
    expect(await rig.temporal.workflow.getHandle(id).result()).toMatchObject({ status: 'torndown' });
    await rig.records.holds.release((await rig.records.holds.find()).find(({ holder }) => holder === id)!);
  });

  it("finishes a deletion that was cut short during an operator's pause, but not after signs of a restore", async () => {
    const name = randomBytes(16).toString('hex');
    await rig.records.pause.set({ actor: 'reconciler', reason: 'Restored' });
    const marking = "insert into unheld (kind, name, marked, since) values ('artifact', ?, 1, ?)";
    withDatabase(records, (db) => db.prepare(marking).run(name, new Date(0).toISOString()));
    expect((await rig.api.reconcilerPlan()).held_back).toContain(`delete the artifact ${name}`);
    withDatabase(records, (db) => db.exec("update pause set actor = 'admin'"));
    await says(`Done: delete the artifact ${name}`);
    await rig.api.resume();
  });

  it('is relieved when somebody terminates it', async () => {
    const { info } = await rig.temporal.schedule.getHandle('slipway-reconciler').describe();
    await rig.temporal.workflow.getHandle(info.runningActions[0]!.workflow.workflowId).terminate();
    const orphan = await plantOrphan('next-run');
    await until('the orphan is gone', async () => (await orphan.state()) === 'absent');
  });

  it('pauses, and deletes nothing, after the records alone were restored; a resume makes every status true', async () => {
    const [canary, gone, woken, rested] = await Promise.all([deploy(), deploy(), deploy(), deploy()]);
    await rig.api.signalAndWait(woken, 'deactivate');
    await rig.api.pause();
    const model_repo = await rig.newRepo();
    const cached = await rig.deploy({ model_repo, generation_params });
    await rig.temporal.workflow.getHandle(cached).cancel();
    await rig.reaches(cached, 'cancelled');
    copyDatabase(records, `${records}.backup`);
    withDatabase(`${records}.backup`, (db) => db.exec('delete from pause'));

    // Today's model uses an artifact that the backup has as expired.
    const today = await rig.deploy({ model_repo, generation_params });
    await rig.api.signalAndWait(gone, 'teardown');
    await rig.api.signalAndWait(woken, 'redeploy');
    await rig.reaches(woken, 'deployed');
    await rig.api.signalAndWait(rested, 'deactivate');
    const stored = rig.stored();
    const engines = [rig.engines(today), rig.engines(woken)];
    await restore([records]);

    expect(await isPaused()).toMatchObject({ actor: 'reconciler', reason: expect.stringContaining('restored') });
    await passesGoBy(canary);
    expect([rig.stored(), [rig.engines(today), rig.engines(woken)]]).toEqual([stored, engines]);
    const env = { ...rig.env, SLIPWAY_URL: rig.url, SLIPWAY_API_KEY: apiKeyOf(rig.home) };
    const { checks } = JSON.parse((await slipway(['doctor', '--json'], { env })).stdout);
    const { detail } = checks.find(({ name }) => name === 'reconciler');
    for (const line of [
      'Paused by reconciler',
      'Held back: remove the orphan',
      'Held back: delete the artifact',
      `${today} runs in Temporal`,
    ]) {
      expect(detail).toContain(line);
    }

    await rig.api.resume();
    await rig.temporal.workflow.getHandle(today).terminate();
    await rig.reaches(gone, 'torndown');
    await until('the strangers are gone', () => rig.engines(today).length + rig.engines(woken).length === 0);
    await rig.reaches(rested, 'inactive');
    const inStep = `WorkflowId = '${woken}' AND ${SEARCH_ATTRIBUTES.status} = 'inactive'`;
    await until('its workflow has gone back', async () => (await rig.temporal.workflow.count(inStep)).count > 0);
    await rig.api.signalAndWait(woken, 'redeploy');
    await rig.reaches(woken, 'deployed');
  }, 300_000);

  it('does the same after Temporal was restored with them', async () => {
    const [canary, again] = await Promise.all([deploy(), deploy()]);
    for (const role of ['worker', 'temporal'] as const) await rig.stop(role, 'SIGTERM');
    for (const file of [records, temporal]) copyDatabase(file, `${file}.backup`);
    await Promise.all([rig.start('temporal'), rig.start('worker')]);
    const today = await deploy();
    await rig.api.signalAndWait(again, 'deactivate');
    await rig.api.signalAndWait(again, 'redeploy');
    await rig.reaches(again, 'deployed');
    const engines = [rig.engines(today), rig.engines(again)];
    await restore([records, temporal]);

    await isPaused();
    await passesGoBy(canary);
    expect([rig.engines(today), rig.engines(again)]).toEqual(engines);
    await rig.api.resume();
    await until('the stranger is gone', () => rig.engines(today).length === 0);
    // The lease that the backup names has ended.
    await rig.reaches(again, 'inactive');
    await rig.api.signalAndWait(again, 'redeploy');
    await rig.reaches(again, 'deployed');
    expect((await rig.api.chat(again, hello)).model_name).toBe(again);
    expect(rig.engines(again)).toHaveLength(1);
  }, 300_000);
});

describe.each(['a folder', 'a bucket'])('in %s', (kind) => {
  const rig = new Rig();
  let weed: Seaweed | undefined, store: Store;
  const upload = async (name: string) =>
    store.putPart(await store.begin(name, { size: 2, partSize: 1 }, 'model.gguf'), 1, Buffer.of(1));

  beforeAll(async () => {
    weed = kind === 'a bucket' ? await startSeaweed() : undefined;
    const place = weed ? `s3://artifacts/${randomUUID()}` : join(rig.home, 'store');
    await rig.open({ ...SETTINGS, store: place }, weed?.env);
    store = createStore(place, weed?.env ?? {});
  });
  afterAll(() => Promise.all([rig.close(), weed?.close()]));

  it("it deletes an expired artifact and an upload that landed late, and not a held one or somebody else's", async () => {
    const strangers = randomBytes(16).toString('hex');
    await upload(strangers);
    const [kept, expired] = await Promise.all([rig.deploy({ generation_params }), rig.deploy({ generation_params })]);
    const artifactOf = async (id: string) => (await rig.records.submissions.get(id))!.inspected!.artifact;
    const staying = [strangers, await artifactOf(kept)].sort().join();
    const onlyThoseStay = () => until('only those stay', async () => (await store.list()).join() === staying);

    await rig.temporal.workflow.getHandle(expired).terminate();
    await onlyThoseStay();
    await until('the deletion has ended', async () =>
      (await rig.records.leftovers.suspects()).includes(await artifactOf(expired)),
    );
    await rig.api.pause();
    await upload(await artifactOf(expired));
    expect((await rig.api.reconcilerPlan()).held_back).toEqual([
      `delete the abandoned upload ${await artifactOf(expired)}`,
    ]);
    await rig.api.resume();
    await onlyThoseStay();
  });
});
