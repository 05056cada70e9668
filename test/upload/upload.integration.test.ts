import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { hashFolder, SlipwayClient } from '../../client/api.js';
import { PART_BYTES } from '../../domain/upload/parts.js';
import { slipway } from '../cli/support.js';
import { DAMAGES, makeCheckpoint } from '../support/checkpoints.js';
import { startRelay } from '../support/relay.js';
import { Rig } from '../support/rig.js';
import { makeAdapter } from '../support/tiny-adapter.js';
import { until } from '../support/until.js';

const rig = new Rig();
const SETTINGS = { quality_check: 'off', uploads: { quota: '100MB' } };
/** Its weights are four parts. */
const LARGE = { hidden: 512, intermediate: 1536, layers: 4 };
const PARTS = /^PUT /;
const WEIGHTS = /^PUT .*safetensors/;
const refusal = (status: number, pattern: RegExp) => ({ status, message: expect.stringMatching(pattern) });

let relay: Awaited<ReturnType<typeof startRelay>>;
let large: string;
beforeAll(async () => {
  await rig.open(SETTINGS);
  relay = await startRelay(rig.url);
  large = await makeCheckpoint(rig.root, LARGE);
});
afterAll(() => {
  relay.close();
  return rig.close();
});
afterEach(() => {
  relay.heal();
  relay.forget();
});

async function developer(developer_uid: string) {
  const { api_key } = await rig.api.createKey({ developer_uid });
  const env = { SLIPWAY_URL: relay.url, SLIPWAY_API_KEY: api_key };
  const run = (...argv: string[]) => slipway(argv, { env, cwd: rig.root });
  const submit = async (...argv: string[]) => {
    const { stdout, stderr, code } = await run('submit', ...argv, '--wait', 'none', '--json');
    expect(code, stderr).toBe(0);
    return { record: JSON.parse(stdout), stderr };
  };
  return { env, run, submit, api: new SlipwayClient({ url: rig.url, apiKey: api_key }) };
}

function folderOf(files: Record<string, Buffer>) {
  const read = (bytes: Buffer) => (start: number, size: number) =>
    Promise.resolve(new Uint8Array(bytes.subarray(start, start + size)));
  const listed = Object.entries(files).map(([name, bytes]) => ({ name, size: bytes.length, read: read(bytes) }));
  return hashFolder({ name: 'out', files: listed });
}

const sent = () => relay.granted(PARTS).map((line) => /parts\/(\d+)\?file=(.*)/.exec(line)!.slice(1).reverse().join());
const stored = () => rig.stored().filter((path) => path.startsWith('uploads/'));

describe('submit with SLIPWAY_URL', () => {
  it('sends what a conversion reads, once, and keeps it for the owner alone while the run is open', async () => {
    const ines = await developer('ines');
    const jun = await developer('jun');
    const out = join(rig.root, 'tickets é');
    fs.renameSync(await makeCheckpoint(rig.root), out);
    const needed = fs.readdirSync(out).map((name) => `${name},1`);
    fs.mkdirSync(join(out, '.git'));
    for (const name of ['.env', '.git/config', 'optimizer.pt', 'pytorch_model.bin', 'model-00001-of-00002.safetensors'])
      fs.writeFileSync(join(out, name), 'private');

    const { record } = await ines.submit('./tickets é');
    const { submission_id: id, source } = record;
    expect(sent().sort()).toEqual(needed.sort());
    expect(record).toMatchObject({ model_repo: 'local/tickets é', source: expect.stringMatching(/^upload:.*é$/) });
    const { artifact_uri } = await rig.reaches(id, 'deployed');
    const [upload] = (await ines.api.listUploads()).uploads;
    expect(upload).toMatchObject({ source, complete: true, used_by: [id], expires_at: null });

    // The bytes are those that converting the folder in place gives.
    expect((await slipway(['convert', out, '--out', `${out}-gguf`], { env: rig.env })).code).toBe(0);
    const model = fs.readFileSync(new URL(`${artifact_uri}/model.gguf`));
    expect(model.equals(fs.readFileSync(`${out}-gguf/model.gguf`))).toBe(true);

    relay.forget();
    expect((await ines.run('submit', out, '--dry-run')).stderr).toContain('already has');
    fs.appendFileSync(join(out, 'config.json'), '\n');
    await ines.run('submit', out, '--dry-run');
    expect(sent()).toEqual(['config.json,1']);

    expect(await jun.api.listUploads()).toMatchObject({ uploads: [], used_bytes: 0 });
    const unknown = refusal(422, /^jun has no upload/);
    await expect(jun.api.submit({ model_repo: source })).rejects.toMatchObject(unknown);
    await expect(jun.api.dryRun({ model_repo: 'a/b', base_model: source })).rejects.toMatchObject(unknown);
    await expect(jun.api.resubmit(id)).rejects.toMatchObject(unknown);
    await expect(jun.api.removeUpload(upload!.upload_id)).rejects.toMatchObject({ status: 404 });
    const config = await folderOf({ 'config.json': fs.readFileSync(join(out, 'config.json')).subarray(0, -1) });
    const missing = [{ file: 'config.json', parts: [1] }];
    await expect(jun.api.sendParts(config, { ...upload!, missing })).rejects.toMatchObject({ status: 404 });
    expect(await jun.api.beginUpload(config)).toMatchObject({ complete: false, missing });

    // Its owner may free the quota, and the stored weights then serve a resubmission.
    expect((await ines.run('uploads', 'list')).stdout).toMatch(new RegExp(`used by ${id}[^]*quota of 100 MB`));
    expect((await ines.run('uploads', 'remove', upload!.upload_id)).code).toBe(0);
    expect(await ines.api.listUploads()).toMatchObject({ uploads: [], used_bytes: 0 });
    await expect(ines.api.submit({ model_repo: source })).rejects.toMatchObject(refusal(422, /has been removed/));
    await expect(jun.api.resubmit(id)).rejects.toMatchObject(unknown);
    const next = await ines.api.resubmit(id);
    expect(await rig.reaches(next.submission_id, 'deployed')).toMatchObject({ artifact_uri });
  });

  it('goes on after a killed command, a lost answer and a killed server', async () => {
    const { env, submit, api } = await developer('kofi');
    relay.fail(/^PUT .*parts\/[34]\?/, 'silence');
    const child = spawn(process.execPath, ['dist/cli/main.js', 'submit', large], { env, stdio: 'ignore' });
    await until('two parts are stored', () => relay.granted(WEIGHTS).length === 2);
    child.kill('SIGKILL');
    await once(child, 'exit');
    const { source } = (await api.listUploads()).uploads[0]!;
    await expect(api.submit({ model_repo: source })).rejects.toMatchObject(refusal(422, /not complete/));

    relay.heal();
    relay.forget();
    relay.fail(/^PUT .*parts\/3\?/, 'lost answer', 1);
    relay.fail(/^PUT .*parts\/4\?/, 503);
    const submitting = submit(large);
    await until('the third part is sent again', () => relay.granted(WEIGHTS).length === 2);
    await rig.stop('server', 'SIGKILL');
    relay.heal();
    await rig.start('server');
    const { record, stderr } = await submitting;
    expect(stderr).toMatch(/of which the server has 17 MB/);
    expect([...new Set(sent())]).toEqual(['model.safetensors,3', 'model.safetensors,4']);
    await expect(api.removeUpload(record.source.split('/')[2])).rejects.toMatchObject(refusal(409, /is pending/));

    const { artifact_uri } = await until('it is converted', async () => {
      const now = await api.get(record.submission_id);
      return now.artifact_uri ? now : undefined;
    });
    await slipway(['convert', large, '--out', `${large}-gguf`], { env: rig.env });
    const model = fs.readFileSync(new URL(`${artifact_uri}/model.gguf`));
    expect(model.equals(fs.readFileSync(`${large}-gguf/model.gguf`))).toBe(true);
    await api.signalAndWait(record.submission_id, 'teardown');
  });

  it('sends only the headers for a dry run or a model that cannot work, and leaves no upload', async () => {
    const { run, api } = await developer('lena');
    const before = stored();
    const dry = await run('submit', large, '--dry-run');
    expect(dry).toMatchObject({ code: 0, stdout: expect.stringContaining('in one pass') });

    const broken = join(rig.root, 'broken');
    fs.cpSync(large, broken, { recursive: true });
    await DAMAGES['unknown-architecture'].apply(broken);
    expect(await run('submit', broken)).toMatchObject({ code: 2, stderr: expect.stringContaining('Walrus') });
    await DAMAGES['pickle-only'].apply(broken);
    expect((await run('submit', broken)).stderr).toMatch(DAMAGES['pickle-only'].says);

    expect(sent().filter((part) => part.startsWith('model.'))).toEqual(['model.safetensors,1', 'model.safetensors,1']);
    expect([(await api.listUploads()).used_bytes, stored()]).toEqual([0, before]);
  });

  it('sends a GGUF file alone, and refuses a batch that is over the quota before any of it travels', async () => {
    const { run, submit, api } = await developer('mio');
    const gguf = join(rig.root, 'tickets é-gguf/model.gguf');
    const { record } = await submit(gguf);
    expect(sent()).toEqual(['model.gguf,1']);
    expect(await rig.reaches(record.submission_id, 'deployed')).toMatchObject({ model_repo: 'local/model' });

    relay.forget();
    const size = 10 * PART_BYTES;
    const parts = Array<string>(10).fill('0'.repeat(64));
    await api.beginUpload({
      name: 'begun',
      files: [{ name: 'a', size, parts, read: () => Promise.reject(new Error()) }],
    });
    const before = await api.listUploads();
    const batch = [{ model_repo: './tickets é' }, { model_repo: `./${basename(large)}` }];
    fs.writeFileSync(join(rig.root, 'batch.yaml'), JSON.stringify(batch));
    const { code, stderr } = await run('submit', '-f', 'batch.yaml');
    expect(stderr).toMatch(/mio has used 8\d\.\d MB of a quota of 100\.0 MB.*uploads remove/);
    expect([code, sent(), await api.listUploads()]).toEqual([2, [], before]);
  });

  it("sends the base that a run's adapters name once, says so, and takes no other's upload as a base", async () => {
    const { run, submit, api } = await developer('nils');
    const base = await makeCheckpoint(rig.root, { seed: 5 });
    const out = join(rig.root, 'sorter');
    fs.mkdirSync(out);
    for (const step of [10, 20]) {
      fs.renameSync(await makeAdapter(out, `./${basename(base)}`, { seed: step }), join(out, `checkpoint-${step}`));
    }
    const { record: records, stderr } = await submit(out, '--all-checkpoints');
    expect(stderr.match(/names the base .* goes too/g)).toEqual([expect.stringContaining(base)]);
    const once = [...fs.readdirSync(base), 'adapter_config.json'].map((name) => `${name},1`);
    expect(sent().sort()).toEqual([...once, ...Array(2).fill('adapter_model.safetensors,1')].sort());
    await api.signalAndWait(records[0].submission_id, 'cancel');
    const { base_model, ...last } = await rig.reaches(records[1].submission_id, 'deployed');
    expect(last).toMatchObject({ submission_id: 'local-sorter_v2', labels: { step: '20' } });
    expect(base_model!.model_repo).toMatch(new RegExp(`^upload://.*/${basename(base)}$`));

    // The base takes most of the quota, and a resubmission does without it.
    await api.removeUpload(base_model!.model_repo.split('/')[2]!);
    const again = await api.resubmit(last.submission_id);
    expect(await rig.reaches(again.submission_id, 'deployed')).toMatchObject({ artifact_uri: last.artifact_uri });
    fs.renameSync(await makeAdapter(out, base, { seed: 30 }), join(out, 'checkpoint-30'));
    fs.writeFileSync(join(rig.root, 'next.yaml'), 'model_repo: ./sorter');
    const next = await run('resubmit', last.submission_id, '-f', 'next.yaml', '--wait', 'none', '--json');
    expect(JSON.parse(next.stdout)).toMatchObject({ submission_id: 'local-sorter_v4', labels: { step: '30' } });
    for (const version of [4, 3, 2]) await api.signalAndWait(`local-sorter_v${version}`, 'teardown');

    const { source } = (await rig.api.listUploads()).uploads.find(({ developer_uid }) => developer_uid === 'kofi')!;
    const borrowing = await makeAdapter(rig.root, source);
    expect((await run('submit', borrowing, '--dry-run')).stderr).toContain('may name only a Hub repo');
    expect((await run('submit', borrowing, '--base', source)).stderr).toContain('nils has no upload');
    const files = fs.readdirSync(borrowing).map((name) => [name, fs.readFileSync(join(borrowing, name))]);
    const model_repo = (await api.upload(await folderOf(Object.fromEntries(files)))).source;
    await expect(api.dryRun({ model_repo })).rejects.toMatchObject(refusal(422, /may name only a Hub repo/));
    await expect(api.followSource({ model_repo })).rejects.toMatchObject(refusal(422, /cannot use an upload/));
  });

  it("sends nothing of a model that an adapter names and does not fit, and goes on with a batch's dry run", async () => {
    const { run } = await developer('nora');
    const unfinished = join(rig.root, 'unfinished');
    fs.mkdirSync(join(unfinished, 'checkpoint-1'), { recursive: true });
    const folders = [await makeAdapter(rig.root, large), unfinished, await makeCheckpoint(rig.root)];
    fs.writeFileSync(join(rig.root, 'three.yaml'), JSON.stringify(folders.map((model_repo) => ({ model_repo }))));
    const { code, stdout } = await run('submit', '-f', 'three.yaml', '--dry-run', '--json');
    expect([code, JSON.parse(stdout)]).toMatchObject([
      2,
      [
        { error: { message: expect.stringContaining(`with its base ${large}`) } },
        { error: { message: expect.stringContaining('no whole model') } },
        { model_architecture: 'LlamaForCausalLM' },
      ],
    ]);
    expect(sent().sort()).toEqual(fs.readdirSync(folders[2]!).map((name) => `${name},1`));
  });

  it("names the server's disk only for a path that is not here, or with --on-server", async () => {
    const { run } = await developer('noor');
    const absent = await run('submit', '/srv/absent');
    expect(absent.stderr).toMatch(/names a path on the server[^]*allowed_sources/);
    expect((await run('submit', large, '--on-server')).stderr).toMatch(/is not a source that this key may submit/);
    const { stderr } = await run('submit', join(rig.root, 'unfinished'), '--on-server');
    expect(stderr, 'the folder of that name here is not read').toMatch(/is not a source that this key may submit/);
    expect(relay.seen(/uploads/)).toEqual([]);
  });

  it("says so when a proxy's limit is too low", async () => {
    relay.fail(PARTS, 413);
    expect((await (await developer('omar')).run('submit', large)).stderr).toMatch(/A proxy .* at least 8 MiB/);
  });
});

describe('the server', () => {
  it('stores a part only if it is the declared one, and under no name that a client gave', async () => {
    const { api } = await developer('pia');
    const name = '../../../escaped';
    const bytes = randomBytes(100);
    const folder = await folderOf({ [name]: bytes });
    const open = await api.beginUpload(folder);
    for (const other of [randomBytes(100), bytes.subarray(1), Buffer.concat([bytes, bytes])]) {
      await expect(api.sendParts(await folderOf({ [name]: other }), open)).rejects.toMatchObject(refusal(400, /SHA/));
    }
    expect(await api.beginUpload(folder)).toMatchObject({ complete: false });
    expect(await api.upload(folder)).toMatchObject({ complete: true, source: open.source });
    expect(fs.readdirSync(rig.root, { recursive: true }).join()).not.toContain('escaped');
  });

  it('takes no upload from a developer under a list of sources without upload://, nor on a full disk', async () => {
    const { run, api } = await developer('pia');
    const [earlier] = (await api.listUploads()).uploads;
    rig.settings({ ...SETTINGS, allowed_sources: ['/srv/runs'], min_free_disk: '900TB' });
    await rig.restart('server');
    expect((await run('submit', large)).stderr).toMatch(/may not upload.*upload:\/\/ to allowed_sources.*--on-server/);
    await expect(api.submit({ model_repo: earlier!.source })).rejects.toMatchObject({ status: 403 });

    const full = rig.api.beginUpload(await folderOf({ a: randomBytes(1) }));
    await expect(full).rejects.toMatchObject(refusal(507, /disk is too full.*min_free_disk/));
    expect((await rig.api.listUploads()).used_bytes).toBe(0);
  });
});

it('the reconciler removes every upload, whole or not, that no open run names', async () => {
  const left = async () => (await rig.api.listUploads()).uploads.map(({ name }) => name);
  expect(await left()).toEqual(expect.arrayContaining(['begun', 'out', basename(large), 'model.gguf']));
  await rig.workerSettings({ ...SETTINGS, uploads: { keep: '1ms' } });
  await until('only the deployed one is left', async () => (await left()).join() === 'model.gguf');
  await rig.tearDownAll();
  await until('the store has none', () => stored().length === 0);
  expect(await left()).toEqual([]);
});
