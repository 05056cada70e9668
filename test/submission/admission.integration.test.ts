import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { SlipwayClient } from '../../client/api.js';
import { dryRun } from '../../domain/submission/dry-run.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { HUB_TOKEN } from '../support/hub.js';
import { Rig } from '../support/rig.js';
import { makeAdapter } from '../support/tiny-adapter.js';

const rig = new Rig();
const runs = join(rig.root, 'runs');
const SETTINGS = { quality_check: 'off', allowed_sources: [runs, 's3://team/runs/'] };
const refusal = (status: number, pattern: RegExp) => ({ status, message: expect.stringMatching(pattern) });

beforeAll(() => {
  for (const folder of [runs, `${runs}-private`]) mkdirSync(folder);
  return rig.open(SETTINGS);
});
afterAll(() => rig.close());

async function developer(developer_uid: string) {
  const { api_key, key_id } = await rig.api.createKey({ developer_uid });
  return { key_id, api_key, api: new SlipwayClient({ url: rig.url, apiKey: api_key }) };
}

describe('a dry run', () => {
  it('says what the submission then does, from headers alone, and leaves nothing', async () => {
    const request = { model_repo: await rig.newRepo(), quantization: 'q4_0' } as const;
    const found = dryRun.strict().parse(await rig.api.dryRun(request));
    expect(rig.hub.requests.filter(({ kind }) => kind === 'weights')).toEqual([]);
    expect([await rig.api.list(), await rig.leftovers()]).toEqual([[], []]);
    expect(found.plan[0]!.does).toMatch(/in one pass.*Q4_0/);
    expect(found.memory_needed.cache).toBeGreaterThan(0);

    const record = await rig.api.get(await rig.deploy(request));
    const { plan: _plan, context_length: _context, source_bytes: _bytes, sample_input, ...shared } = found;
    expect(record).toMatchObject(shared);
    expect(sample_input).toMatch(/<\|im_start\|>assistant\n$/);
    expect((await fetchManifest(record.artifact_uri!)).size).toBe(found.artifact_bytes);
    expect((await rig.api.dryRun(request)).plan[0]!.does).toMatch(/in the store/);
  });

  it('refuses what a submission would fail on', async () => {
    await expect(rig.api.dryRun({ model_repo: 'acme/none' })).rejects.toMatchObject(refusal(422, /acme\/none/));
  });
});

async function fetchManifest(uri: string) {
  return JSON.parse(await readFile(new URL(`${uri}/manifest.json`), 'utf8'));
}

describe('a developer', () => {
  it('submits from the Hub and from allowed folders, and controls only their own submissions', async () => {
    const ines = await developer('ines');
    const jun = await developer('jun');
    const { submission_id: id } = await ines.api.submit({ model_repo: await makeCheckpoint(runs) });
    expect(await rig.reaches(id, 'deployed')).toMatchObject({ developer_uid: 'ines' });
    expect(await jun.api.dryRun({ model_repo: await rig.newRepo() })).toMatchObject({ kind: 'chat' });

    await expect(jun.api.signal(id, 'teardown')).rejects.toMatchObject(refusal(403, /ines's/));
    await expect(jun.api.createKey({ developer_uid: 'jun', role: 'admin' })).rejects.toMatchObject({ status: 403 });
    expect((await ines.api.signalAndWait(id, 'teardown')).submission.status_actor).toBe('ines');
  });

  it('is refused any other folder or bucket, with no record, where an admin is not', async () => {
    const { api } = await developer('ines');
    const outside = await makeCheckpoint(`${runs}-private`);
    const before = (await rig.api.list()).length;
    for (const model_repo of [
      outside,
      outside.replace('runs-private', 'runs/../runs-private'),
      's3://team/runs2/a',
      's3://other/runs/a',
    ]) {
      await expect(api.submit({ model_repo })).rejects.toMatchObject(refusal(403, /allowed_sources/));
      await expect(api.dryRun({ model_repo })).rejects.toMatchObject({ status: 403 });
    }
    expect(await rig.api.list()).toHaveLength(before);
    const admins = await rig.deploy({ model_repo: outside });
    await expect(api.resubmit(admins)).rejects.toMatchObject({ status: 403 });
  });

  it('is refused a link that leads out of the allowed folders, and not one that stays inside', async () => {
    const { api } = await developer('ines');
    const outside = await makeCheckpoint(`${runs}-private`);
    const inside = await makeCheckpoint(runs);
    symlinkSync(outside, join(runs, 'shortcut'));
    const { submission_id } = await api.submit({ model_repo: join(runs, 'shortcut') });
    expect((await rig.reaches(submission_id, 'failed')).status_reason).toMatch(/shortcut, a link that leads elsewhere/);

    renameSync(join(inside, 'model.safetensors'), join(runs, 'blob'));
    symlinkSync('../blob', join(inside, 'model.safetensors'));
    expect(await api.dryRun({ model_repo: inside })).toMatchObject({ kind: 'chat' });
    renameSync(join(runs, 'blob'), join(outside, 'blob'));
    symlinkSync(join(outside, 'blob'), join(runs, 'blob'));
    await expect(api.dryRun({ model_repo: inside })).rejects.toMatchObject(refusal(422, /model\.safetensors, a link/));
  });

  it('has a key that is kept only as a hash, and stops working once revoked', async () => {
    const { api, api_key, key_id } = await developer('kofi');
    expect(JSON.stringify(await rig.api.listKeys())).not.toContain(api_key);
    for (const file of ['slipway.db', 'slipway.db-wal'])
      expect((await readFile(join(rig.home, file))).includes(api_key)).toBe(false);
    await api.list();
    await rig.api.revokeKey(key_id);
    await expect(api.list()).rejects.toMatchObject(refusal(401, /revoked/));
  });
});

it("records which checkpoint of a trainer's folder was taken, and resubmits that one", async () => {
  const run = join(runs, 'picked');
  const source = join(run, 'checkpoint-5');
  mkdirSync(run);
  renameSync(await makeCheckpoint(runs, { seed: 904 }), source);
  const id = await rig.deploy({ model_repo: run, labels: { run: 'picked' } });
  const taken = { source, labels: { run: 'picked', step: '5' } };
  expect(await rig.api.get(id)).toMatchObject({ ...taken, request: { model_repo: run } });
  expect(await rig.records.submissions.list({ labels: [['step', '5']], limit: 2 })).toMatchObject([{ id }]);

  renameSync(await makeCheckpoint(runs, { seed: 905 }), join(run, 'checkpoint-6'));
  rmSync(source, { recursive: true });
  const { submission_id: next } = await rig.api.resubmit(id);
  const { revision } = await rig.api.get(id);
  expect(await rig.reaches(next, 'deployed')).toMatchObject({ ...taken, revision });
  await Promise.all([id, next].map((each) => rig.api.signalAndWait(each, 'teardown')));
});

describe('a resubmission whose source is gone', () => {
  const refusedAtInspect = async (sent: Promise<{ submission_id: string }>) => {
    const record = await rig.reaches((await sent).submission_id, 'failed');
    expect(record).toMatchObject({ artifact_uri: null, stages: [{ name: 'inspect' }] });
    return record.submission_id;
  };

  it('takes the stored weights, for its owner alone and only as they were made', async () => {
    const ines = await rig.clientFor('ines');
    const jun = await rig.clientFor('jun');
    const model_repo = await makeCheckpoint(runs, { seed: 901 });
    const { submission_id: id } = await ines.submit({ model_repo, generation_params: { temperature: 0 } });
    const { artifact_uri, revision } = await rig.reaches(id, 'deployed');

    writeFileSync(join(model_repo, 'model.safetensors'), 'a checkpoint that was saved badly');
    const failed = await refusedAtInspect(ines.resubmit(id));
    rmSync(model_repo, { recursive: true });
    await Promise.all([jun.resubmit(id), ines.resubmit(id, { quantization: 'q4_0' })].map(refusedAtInspect));

    const { submission_id: next } = await ines.resubmit(failed, { generation_params: { top_k: 5 } });
    const generation_params = { temperature: 0, top_k: 5 };
    expect(await rig.reaches(next, 'deployed')).toMatchObject({ artifact_uri, revision, generation_params });
    expect(await rig.lines(next, new RegExp(`is gone, so it takes the stored weights of ${id}`))).toHaveLength(1);

    await Promise.all([id, next].map((each) => ines.signalAndWait(each, 'teardown')));
    await refusedAtInspect(ines.resubmit(id));
  });

  it('does so for a repo that has left the Hub', async () => {
    const ines = await rig.clientFor('ines');
    const jun = await rig.clientFor('jun');
    const model_repo = 'acme/withdrawn';
    const folder = await makeCheckpoint(rig.root, { seed: 902 });
    rig.hub.addRepo(model_repo, folder);
    const { submission_id: id } = await ines.submit({ model_repo });
    const { artifact_uri } = await rig.reaches(id, 'deployed');
    rig.hub.removeRepo(model_repo);
    await refusedAtInspect(jun.resubmit(id));
    expect(await rig.reaches((await ines.resubmit(id)).submission_id, 'deployed')).toMatchObject({ artifact_uri });
  });
});

describe('an adapter', () => {
  it('is recorded with its base, which a second adapter takes from the cache', async () => {
    const ines = await rig.clientFor('ines');
    const revision = rig.hub.addRepo('acme/base', await makeCheckpoint(rig.root, { seed: 903 }), { gated: true });
    const base_model = { model_repo: 'acme/base', revision };
    const request = { model_repo: await makeAdapter(runs, 'acme/base'), hf_token: HUB_TOKEN };
    expect(await ines.dryRun(request)).toMatchObject({ base_model });
    const { submission_id: id } = await ines.submit(request);
    expect(await rig.reaches(id, 'deployed')).toMatchObject({ base_model });
    expect(await rig.lines(id, /as an adapter of acme\/base at revision/)).toHaveLength(1);

    const model_repo = await makeAdapter(runs, '/workspace/base', { seed: 1 });
    const second = await ines.submit({ ...request, model_repo, base_model: 'acme/base' });
    expect(await rig.reaches(second.submission_id, 'deployed')).toMatchObject({ base_model });
    expect(rig.hub.requests.filter(({ repo, kind }) => repo === 'acme/base' && kind === 'weights')).toHaveLength(1);

    // The stored artifact holds the gated base, so it is not for a resubmission that brings no token.
    rmSync(request.model_repo, { recursive: true });
    await rig.reaches((await ines.resubmit(id)).submission_id, 'failed');
  });

  it('is refused a base outside allowed_sources, whoever names it', async () => {
    const ines = await rig.clientFor('ines');
    const base_model = await makeCheckpoint(`${runs}-private`);
    const model_repo = await makeAdapter(runs, base_model);
    await expect(ines.submit({ model_repo, base_model })).rejects.toMatchObject(refusal(403, /allowed_sources/));
    await expect(ines.dryRun({ model_repo })).rejects.toMatchObject(refusal(422, /allowed_sources/));
    expect(await rig.api.dryRun({ model_repo })).toMatchObject({ base_model: { model_repo: base_model } });
  });
});

describe('inspect', () => {
  it.each([
    [{ engine: { memory: '100MB' } }, /needs about \d+\.\d MB of memory .*engine\.memory allows 100\.0 MB/],
    [{ min_free_disk: '900TB' }, /needs .* on the disk of .*store, which has .* free .*min_free_disk/],
  ])('refuses a model that does not fit %j, before any weights move', async (settings, says) => {
    rig.settings({ ...SETTINGS, ...settings });
    await rig.restart('worker');
    const model_repo = await rig.newRepo();
    const record = await rig.reaches(await rig.submit({ model_repo }), 'failed');
    expect(record.status_reason).toContain(model_repo);
    expect(record.status_reason).toMatch(says);
    expect(rig.hub.requests.filter(({ repo, kind }) => repo === model_repo && kind === 'weights')).toEqual([]);
  });
});
