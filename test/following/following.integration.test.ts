import * as fs from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { openSource } from '../../adapters/source/open.js';
import { SlipwayClient, type Follow, type SubmissionInput } from '../../client/api.js';
import { Temporal } from '../../client/temporal/index.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { HUB_TOKEN } from '../support/hub.js';
import { Rig } from '../support/rig.js';
import { startSeaweed, type Seaweed } from '../support/seaweed.js';
import { until } from '../support/until.js';

const rig = new Rig();
const runs = join(rig.root, 'runs');
const settings = { following: { interval: '150ms' }, allowed_sources: [runs], reconciler: { interval: '300ms' } };
/** What is under test is what gets submitted, so most runs are made to end at `inspect`. */
const FAILS_EARLY = { reward_score: { label: 'none' } };
let seaweed: Seaweed;
let models: string[];

beforeAll(async () => {
  seaweed = await startSeaweed();
  await rig.open(settings, seaweed.env);
  models = await Promise.all([1, 2, 3].map((seed) => makeCheckpoint(rig.root, { seed })));
});
afterEach(async () => {
  for (const { follow_id } of await rig.api.listFollows()) await rig.api.unfollow(follow_id);
});
afterAll(() => Promise.all([rig.close(), seaweed.close()]));

const save = (model: number, folder: string) => fs.cpSync(models[model]!, folder, { recursive: true });

async function follow(model_repo: string, keys: Partial<SubmissionInput> = FAILS_EARLY, client = rig.api) {
  const { follow_id } = await client.followSource({ model_repo, ...keys });
  const now = async () => (await rig.api.listFollows()).find((each) => each.follow_id === follow_id)!;
  const when = (what: string, check: (follow: Follow) => unknown) =>
    until(what, async () => now().then((found) => Boolean(check(found)) && found));
  const looks = async (count: number) => {
    for (let n = 0; n < count; n++) {
      const before = (await now()).last_look_at;
      await when('it has looked again', ({ last_look_at }) => last_look_at !== before);
    }
  };
  return {
    follow_id,
    now,
    says: (pattern: RegExp) => when(`it says ${pattern}`, (it) => pattern.test([it.last_error, it.waiting].join())),
    submits: (count: number) => when(`it has submitted ${count}`, ({ submitted }) => submitted >= count),
    /** Enough for whatever is there now to be seen, to settle and to be submitted. */
    rests: () => looks(4).then(now),
  };
}

async function submittedFrom(source: string) {
  const all = await rig.api.list();
  return all.filter((each) => each.source.startsWith(source)).reverse();
}

const scheduleOf = (id: string) => rig.temporal.schedule.getHandle(`slipway-${id}`);
const isScheduled = (id: string) =>
  scheduleOf(id)
    .describe()
    .then(Boolean, (error: Error) => (error.name === 'ScheduleNotFoundError' ? false : Promise.reject(error)));

it('submits each checkpoint of a folder once it is whole, and none twice', async () => {
  const out = join(runs, 'tickets');
  const keys = { evaluate_only: true, labels: { run: 'a' }, generation_params: { max_output_tokens: 4 } };
  const first = await follow(out, keys);
  await first.says(/does not exist yet/);

  const draft = join(rig.root, 'draft');
  save(0, draft);
  fs.truncateSync(join(draft, 'model.safetensors'), 20_000);
  fs.mkdirSync(out, { recursive: true });
  fs.renameSync(draft, join(out, 'checkpoint-10'));
  await first.says(/checkpoint-10 is not whole: model.safetensors is cut off/);
  expect((await first.rests()).submitted).toBe(0);
  save(0, join(out, 'checkpoint-10'));
  const { last_checkpoint } = await first.submits(1);
  expect(await rig.reaches(last_checkpoint!.submission_id, 'inactive')).toMatchObject({
    submission_id: 'local-tickets_v1',
    labels: { run: 'a', step: '10' },
  });

  // The same files copied over again are no new checkpoint, to this follow or to the next.
  save(0, join(out, 'checkpoint-10'));
  expect((await first.rests()).submitted).toBe(1);
  await rig.api.unfollow(first.follow_id);
  expect(await isScheduled(first.follow_id)).toBe(false);
  save(1, join(out, 'checkpoint-100'));
  save(2, join(out, 'checkpoint-20'));
  const second = await follow(out);
  await second.submits(2);

  // The run ends with the weights of a checkpoint. It is started again, and ends with others.
  save(1, out);
  expect(await second.rests()).toMatchObject({ submitted: 2, waiting: [] });
  save(1, join(out, 'checkpoint-10'));
  await second.submits(3);
  save(0, out);
  await second.submits(4);
  fs.writeFileSync(join(out, 'README.md'), 'Trained');
  expect(await second.rests()).toMatchObject({ waiting: [], missed: [], last_error: null });
  expect((await submittedFrom(out)).map(({ labels }) => labels.step)).toEqual(['10', '20', '100', '10', 'final']);

  // Nor is one whose submission has been deleted.
  const { submission_id } = (await second.now()).last_checkpoint!;
  await rig.reaches(submission_id, 'failed');
  await rig.api.delete(submission_id);
  await rig.api.unfollow(second.follow_id);
  expect(await (await follow(out)).rests()).toMatchObject({ submitted: 0, last_error: null });
});

it('names the models that it passes over, and lifts a pause when it is asked to follow again', async () => {
  const out = join(runs, 'parent');
  save(0, join(out, 'v1'));
  save(1, join(out, 'run-a', 'checkpoint-1'));
  const { says, follow_id } = await follow(out);
  expect(await says(/passes over \S+run-a, \S+v1, whose names/)).toMatchObject({ submitted: 0 });
  await scheduleOf(follow_id).pause();
  await follow(out);
  expect((await scheduleOf(follow_id).describe()).state.paused).toBe(false);
});

it('waits for every object of a checkpoint in S3', async () => {
  const out = 's3://models/runs/bucketed';
  await seaweed.putFolder(`${out}/checkpoint-5`, models[0]!);
  const following = await follow(out);
  await following.submits(1);
  const put = (file: string) => seaweed.put(`${out}/checkpoint-10/${file}`, fs.readFileSync(join(models[1]!, file)));
  for (const file of fs.readdirSync(models[1]!)) if (file !== 'tokenizer.json') await put(file);
  await following.says(/checkpoint-10 is not whole: it has no tokenizer.json/);
  await put('tokenizer.json');
  await following.submits(2);
  await following.rests();
  expect((await submittedFrom(out)).map(({ labels }) => labels.step)).toEqual(['5', '10']);
});

it('submits each commit that changes the model, with a token that reaches no history', async () => {
  const repo = 'acme/pushed';
  const folder = join(rig.root, 'pushed');
  const push = (title: string, change: () => void) => (change(), rig.hub.addRepo(repo, folder, { gated: true, title }));
  const readme = () => push('Update README.md', () => fs.appendFileSync(join(folder, 'README.md'), 'more'));
  push('Before anyone followed', () => save(0, folder));
  const commits = [push('Training in progress, step 10', () => save(1, folder))];

  const ines = await rig.clientFor('ines');
  await (await follow(repo, FAILS_EARLY, ines)).says(/is gated/);
  const following = await follow(repo, { ...FAILS_EARLY, hf_token: HUB_TOKEN }, ines);
  await following.submits(1);
  readme();
  expect(await following.rests()).toMatchObject({ submitted: 1, last_error: null });

  // All between two looks. The last model comes in two commits, as when the tokenizer is pushed after it.
  commits.push(push('Training in progress, step 20', () => save(2, folder)));
  readme();
  push('Upload model', () => save(0, folder));
  commits.push(push('Upload tokenizer', () => fs.writeFileSync(join(folder, 'chat_template.jinja'), 'Hello')));
  readme();
  await following.submits(3);
  await following.rests();
  const found = await submittedFrom(repo);
  expect(found.map(({ source, labels, developer_uid }) => [source, labels.step, developer_uid])).toEqual(
    commits.map((commit, at) => [`${repo}@${commit}`, ['10', '20'][at], 'ines']),
  );
  // It got as far as that only with the token.
  expect((await rig.reaches(found[0]!.submission_id, 'failed')).status_reason).toMatch(/reward_score/);

  const sealed = (await rig.records.follows.active(following.follow_id))!.sealed_token!;
  const { info, action } = await scheduleOf(following.follow_id).describe();
  expect(info.numActionsTaken, 'one run makes many looks').toBe(1);
  const history = await rig.temporal.workflow
    .getHandle(info.recentActions[0]!.action.workflow.workflowId)
    .fetchHistory();
  const payloads = JSON.stringify(history).replace(/(?<="data":")[^"]+/g, (data) => atob(data));
  const shown = JSON.stringify([payloads, action, await rig.api.listFollows()]);
  expect(payloads).toContain(`{"follow_id":"${following.follow_id}"`);
  for (const secret of [HUB_TOKEN, sealed]) expect(shown).not.toContain(secret);
});

it("takes the newest commit where a mirror does not list a repo's history", async () => {
  const repo = 'acme/mirrored';
  rig.hub.failNext(404, Infinity, {}, ({ url }) => url.includes(`${repo}/commits/`));
  const following = await follow(repo);
  await following.says(/does not exist at .*, or is private/);
  for (const [at, model] of models.slice(0, 2).entries()) {
    const commit = rig.hub.addRepo(repo, model);
    expect((await following.submits(at + 1)).last_checkpoint!.source).toBe(`${repo}@${commit}`);
  }
});

it('holds a developer to allowed_sources and to their own follows, and stops with their key', async () => {
  const { api_key, key_id } = await rig.api.createKey({ developer_uid: 'omar' });
  const omar = new SlipwayClient({ url: rig.url, apiKey: api_key });
  await expect(omar.followSource({ model_repo: models[0]! })).rejects.toMatchObject({ status: 403 });
  await expect(omar.followSource({ model_repo: runs, hardware: 'tpu' })).rejects.toThrow(/tpu/);
  await expect(omar.followSource({ model_repo: `upload://${'0'.repeat(32)}/a` })).rejects.toThrow(
    /cannot use an upload/,
  );
  const admins = await follow(join(runs, 'admins'));
  await expect(omar.unfollow(admins.follow_id)).rejects.toMatchObject({ status: 403 });

  const link = join(runs, 'link');
  fs.mkdirSync(runs, { recursive: true });
  fs.symlinkSync(models[0]!, link);
  const following = await follow(link, FAILS_EARLY, omar);
  expect(await following.says(/a link that leads elsewhere/)).toMatchObject({ submitted: 0 });
  await rig.api.revokeKey(key_id);
  expect(await following.now()).toMatchObject({ status: 'stopped', last_error: expect.stringContaining('revoked') });
  await until('its Schedule is gone', async () => !(await isScheduled(following.follow_id)));
});

it('has a Schedule made for a follow that lacks one, and removed where there is no follow', async () => {
  const temporal = new Temporal({ connection: { address: rig.temporalAddress }, namespace: 'default', ui: null });
  await temporal.schedules.ensureFollow('follow-left').finally(() => temporal.close());
  const request = { model_repo: join(runs, 'recorded'), ...FAILS_EARLY };
  save(0, join(request.model_repo, 'checkpoint-1'));
  await rig.records.follows.put({ developer_uid: 'admin', role: 'admin', request, key_id: null, sealed_token: null });
  await until('it has submitted', async () => (await submittedFrom(request.model_repo)).length === 1);
  await until('the other is gone', async () => !(await isScheduled('follow-left')));
});

it("goes by today's settings after a kill, and loses nothing to max_pending", async () => {
  const una = await rig.clientFor('una');
  const out = join(runs, 'limited', 'out');
  const withdrawn = await follow(join(runs, 'withdrawn'), FAILS_EARLY, una);
  const following = await follow(out, FAILS_EARLY, una);
  rig.settings({ ...settings, max_pending: 1, allowed_sources: [join(runs, 'limited')] });
  await rig.restart('worker', 'SIGKILL');
  await withdrawn.says(/not a source that this key may submit/);

  const gate = rig.hub.hold(({ repo }) => repo === 'acme/held');
  await una.submit({ model_repo: 'acme/held' });
  for (const step of [1, 2, 3]) save(step - 1, join(out, `checkpoint-${step}`));
  await following.says(/max_pending allows 1/);
  await following.rests();
  fs.rmSync(join(out, 'checkpoint-1'), { recursive: true });
  await following.rests();
  gate.release();
  await following.submits(2);
  expect(await following.rests()).toMatchObject({ last_error: null, missed: [join(out, 'checkpoint-1')] });
  expect((await submittedFrom(out)).map(({ labels }) => labels.step)).toEqual(['2', '3']);
});

it('names save_total_limit when a checkpoint is deleted before or while it is read', async () => {
  for (const run of [runs, 's3://models/runs']) {
    const { status_reason } = await rig.reaches(await rig.submit({ model_repo: `${run}/a/checkpoint-7` }), 'failed');
    expect(status_reason).toMatch(/deleted.*save_total_limit/);
  }
  const path = join(runs, 'b', 'checkpoint-7');
  save(0, path);
  const source = await openSource({ type: 'disk', path }, { endpoint: rig.hub.url });
  await (await source.open('config.json'))!.close();
  fs.rmSync(path, { recursive: true });
  await expect(source.open('config.json')).rejects.toThrow(/deleted.*save_total_limit/);
});
