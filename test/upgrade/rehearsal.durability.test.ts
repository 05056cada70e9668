/** @module-tag extended */
// One home goes from the last release to this code and back. The chart and docs/how-to/upgrade.md rest on what happens.
import { once } from 'node:events';
import * as fs from 'node:fs';
import { connect, createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { openRecords } from '../../adapters/records/index.js';
import { stopAllWorkloads } from '../../adapters/runtime/local/index.js';
import { isAlive, startTimeOf } from '../../adapters/system/processes.js';
import { copyDatabase, withDatabase } from '../support/durability/database.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { LastRelease, type OldProgram } from './last-release.js';

const rig = new Rig();
const release = new LastRelease(rig);
const DATABASE = join(rig.home, 'slipway.db');
const TEMPORAL_DATABASE = join(rig.root, 'temporal.db');
const BACKUP = join(rig.root, 'backup');
/** Leaves out a setting of the rig's, since the last release refuses one that it does not know. */
const OLD_SETTINGS = { give_way: undefined };
const SHORT = { generation_params: { max_output_tokens: 4, max_input_tokens: 300 } };
const RESERVED_KEY = { developer_uid: 'slipway' };

let old: { worker: OldProgram; server: OldProgram };
/** An old worker that opened the database before the upgrade, and has been cut off from Temporal since. */
let straggler: OldProgram;
let isCutOff = true;
const link = createServer((socket) => {
  if (isCutOff) return void socket.destroy();
  const onward = connect(Number(rig.temporalAddress.split(':')[1]), '127.0.0.1');
  socket.on('error', () => onward.destroy()).pipe(onward);
  onward.on('error', () => socket.destroy()).pipe(socket);
});
/** Submissions, by what they were when the backup was made. */
let deployed: string;
let converting: string;
/** Submissions from after the backup. */
let later: string;
let judge: string;
let weights: ReturnType<typeof rig.hub.hold>;

beforeAll(async () => {
  await rig.prepare(OLD_SETTINGS);
  await release.install();
}, 600_000);
afterAll(async () => {
  await release.stop('SIGKILL');
  link.close();
  await rig.close();
});
beforeEach(({ task, skip }) => {
  if (task.file.tasks.some(({ result }) => result?.state === 'fail')) skip('It goes on from a step that failed');
});

it('old alone: deploys one model, begins another, and is backed up', async () => {
  await rig.start('temporal');
  await release.start();
  deployed = await rig.deploy(SHORT);
  converting = await submitAndHold();

  await stopEverything();
  fs.cpSync(rig.home, join(BACKUP, 'home'), { recursive: true });
  copyDatabase(TEMPORAL_DATABASE, join(BACKUP, 'temporal.db'));

  await rig.start('temporal');
  await once(link.listen(0, '127.0.0.1'), 'listening');
  straggler = release.spawn('worker', { TEMPORAL_ADDRESS: `127.0.0.1:${(link.address() as AddressInfo).port}` });
  // A worker calls Temporal only once it has opened the database.
  [old] = await Promise.all([release.start(), once(link, 'connection')]);
  await answers(deployed);
});

it('old and new together: the old ones go on after the migration, under their old rules', async () => {
  const before = migrations();
  await rig.start('worker');
  expect(migrations().length).toBeGreaterThan(before.length);
  await until('both workers take work', async () => {
    const pids = await pollingPids();
    return pids.includes(old.worker.child.pid!) && pids.includes(rig.pidOf('worker'));
  });
  await answers(deployed);

  // Either worker may get any task. Here the old one gets them all, and passes a model on half of today's evidence.
  await rig.stop('worker', 'SIGTERM');
  weights.release();
  await rig.reaches(converting, 'deployed');
  expect((await rig.api.get(converting)).latency_check!.rounds.flatMap(({ latencies }) => latencies)).toHaveLength(5);

  // The migration that renames such keys has already run.
  await rig.api.createKey(RESERVED_KEY);
  later = await submitAndHold();
});

it('new alone: keeps the engines, and finishes what the old worker began under the new rules', async () => {
  const engines = rig.engines();
  expect(engines).toHaveLength(2);
  await old.worker.stop();
  const model = await rig.newRepo({ labels: 2 });
  rig.settings({
    safety: { enabled: false, judge: { type: 'classifier', model, harmful_labels: ['LABEL_1'] } },
  });
  await rig.start('worker');
  // The chart lets an old server finish its requests while a new worker starts.
  await answers(deployed);
  await old.server.stop();
  await rig.start('server');
  rig.records = await openRecords(DATABASE);

  weights.release();
  const { latency_check } = await rig.reaches(later, 'deployed');
  expect(latency_check).toMatchObject({ rule: 'evidence', passed: true, pooled: { requests: 10 } });
  await Promise.all([answers(deployed), answers(converting)]);
  expect(rig.engines()).toEqual(expect.arrayContaining(engines));
  await expect(rig.api.createKey(RESERVED_KEY)).rejects.toThrow(/a name that Slipway uses itself/);
  expect(await rig.api.listKeys()).toMatchObject([RESERVED_KEY]);

  // A judge's run records a patch.
  await rig.api.signalAndWait(deployed, 'score');
  judge = await until('the judge is deployed', async () => {
    const [found] = await rig.api.list({ model_repo: model, status: ['deployed'] });
    return found?.submission_id;
  });
  await rig.api.signalAndWait(deployed, 'cancel');
});

it('rollback without a restore: the old programs refuse to start, and change nothing', async () => {
  await Promise.all([rig.stop('worker', 'SIGTERM'), rig.stop('server', 'SIGTERM')]);
  rig.settings(OLD_SETTINGS);
  const before = allRows();
  for (const program of [release.spawn('worker'), release.spawn('server')]) {
    expect(await program.exitCode()).not.toBe(0);
    expect(program.output).toMatch(/a newer Slipway has written to it/);
  }
  expect(allRows()).toEqual(before);
});

it('an old worker that was still running cannot replay a new run, which a new worker then finishes', async () => {
  isCutOff = false;
  await straggler.says(/takes work/);

  const run = rig.temporal.workflow.getHandle(judge);
  await run.signal('teardown', { force: true });
  const failure = await until('its task fails', async () => {
    const { events } = await run.fetchHistory();
    const failures = events!.map((event) => event.workflowTaskFailedEventAttributes);
    return failures.find((each) => each?.identity?.startsWith(`${straggler.child.pid}@`))?.failure;
  });
  expect(failure.message).toMatch(/nondeterminism/i);
  expect((await rig.records.submissions.get(judge))!.status).toBe('deployed');

  await straggler.stop();
  await Promise.all([rig.start('worker'), rig.start('server')]);
  await rig.reaches(judge, 'torndown');
  await Promise.all([deployed, converting, later].map(answers));
  expect(await rig.records.pause.get()).toBeNull();
});

it('rollback with a restore: the old programs go on from the backup, and what came after it is gone', async () => {
  await stopEverything();
  await rig.records.close();
  fs.rmSync(rig.home, { recursive: true });
  fs.cpSync(join(BACKUP, 'home'), rig.home, { recursive: true });
  copyDatabase(join(BACKUP, 'temporal.db'), TEMPORAL_DATABASE);

  await rig.start('temporal');
  await release.start();
  await rig.reaches(converting, 'deployed');
  await Promise.all([answers(deployed), answers(converting)]);
  expect((await rig.api.list()).map(({ submission_id }) => submission_id).sort()).toEqual([deployed, converting]);
});

it('a second upgrade, with the old programs stopped first, works and leaves nothing', async () => {
  await release.stop();
  await Promise.all([rig.start('worker'), rig.start('server')]);
  rig.records = await openRecords(DATABASE);
  await Promise.all([answers(deployed), answers(converting)]);
  expect(await rig.records.pause.get()).toBeNull();
  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
});

it('this version stops by itself when a later one migrates the database', async () => {
  const roles = ['worker', 'server'] as const;
  const processes = roles.map((role) => ({ pid: rig.pidOf(role), started: startTimeOf(rig.pidOf(role))! }));
  withDatabase(DATABASE, (db) => db.exec("insert into kysely_migration values ('9999-later', '2100-01-01T00:00:00Z')"));
  await until('both have stopped', () => !processes.some(isAlive));
  for (const role of roles) expect(rig.outputOf(role)).toMatch(/Stopping, since a newer Slipway has migrated/);
});

/** Leaves a submission in the middle of its conversion, until `weights` is released. */
async function submitAndHold() {
  weights = rig.hub.hold('weights');
  const id = await rig.submit(SHORT);
  await weights.held;
  await until(`${id} is being converted`, async () => (await rig.api.get(id)).stage === 'convert');
  return id;
}

/** As `slipway down` does. */
async function stopEverything() {
  await Promise.all([release.stop(), rig.stop('worker', 'SIGTERM'), rig.stop('server', 'SIGTERM')]);
  await stopAllWorkloads(rig.home);
  await rig.stop('temporal', 'SIGTERM');
}

function answers(id: string) {
  const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
  return until(`${id} answers`, () => rig.api.chat(id, hello).catch(() => undefined));
}

async function pollingPids() {
  const request = { namespace: 'default', taskQueue: { name: 'slipway' } };
  const { pollers } = await rig.temporal.workflowService.describeTaskQueue(request);
  return pollers.map(({ identity }) => parseInt(identity!));
}

function migrations() {
  return withDatabase(DATABASE, (db) => db.prepare('select name from kysely_migration').all());
}

function allRows() {
  return withDatabase(DATABASE, (db) => {
    const tables = db.prepare("select name from sqlite_master where type = 'table'").all() as { name: string }[];
    return tables.map(({ name }) => db.prepare(`select * from ${name}`).all());
  });
}
