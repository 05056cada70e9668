import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { apiKeyOf } from '../../../adapters/settings/api-key.js';
import { slipway } from '../../cli/support.js';
import { submitAndHold } from '../../support/stages.js';
import { makeCheckpoint } from '../../support/checkpoints.js';
import { processesWith } from '../../support/processes.js';
import { Rig } from '../../support/rig.js';
import { until } from '../../support/until.js';
import { relay, weed } from './servers.js';

const STORE = `s3://artifacts/${randomUUID()}`;
const READS_MODEL = /^GET \/artifacts\/[^?]*model\.gguf.* bytes=/;

/** Convert jobs and fetches. */
const jobs = () => processesWith(STORE);

const rig = new Rig();

const generation_params = { max_output_tokens: 4, max_input_tokens: 300 };
const answers = async (id: string) =>
  expect((await rig.api.chat(id, { chat_history: [{ sender: 'You', message: 'Hello' }] })).model_output).toBeTypeOf(
    'string',
  );

describe('a stack whose store is a bucket', () => {
  beforeAll(() => rig.open({ store: STORE }, { ...weed.env, AWS_ENDPOINT_URL: relay.url }));
  afterAll(() => rig.close());
  afterEach(async () => {
    relay.heal();
    for (const { submission_id, status } of await rig.api.list()) {
      if (!['failed', 'cancelled'].includes(status)) await rig.api.signalAndWait(submission_id, 'teardown');
    }
    expect([await weed.everything(STORE), await rig.leftovers(), jobs()]).toEqual([[], [], []]);
  });

  it('streams from the Hub to a new bucket with nothing on disk, resumes after SIGKILL, and serves', async () => {
    const { id, release } = await submitAndHold(rig, 'convert');
    const files = readdirSync(rig.home, { recursive: true, encoding: 'utf8' }).filter((file) => !file.includes('.db'));
    const sizes = files.map((file) => statSync(join(rig.home, file), { throwIfNoEntry: false })?.size ?? 0);
    expect(Math.max(...sizes)).toBeLessThan(2 ** 20);

    await until('two parts are stored', async () => {
      return (await weed.everything(STORE)).filter((key) => /\/\d\./.test(key)).length === 2;
    });
    process.kill(jobs()[0]!.pid, 'SIGKILL');
    await rig.logs(id, /Resuming with 2 of 5 parts/);
    release();
    const { artifact_uri } = await rig.reaches(id, 'deployed');
    await answers(id);
    // SeaweedFS may fail a write to a new bucket in its first 15 s, while it waits for volume servers.
    const stored = relay.granted(/partNumber=/).map((line) => Number(/partNumber=(\d+)/.exec(line)![1]));
    expect(stored.sort()).toEqual([1, 2, 3, 4, 5]);
    expect(await weed.everything(artifact_uri!)).toEqual([
      'manifest.json',
      'model.gguf',
      'tokenizer.json',
      'tokenizer_config.json',
    ]);

    const [engine] = rig.engines();
    for (const { pid } of [
      engine!,
      ...processesWith(`slipway ${(await rig.records.submissions.get(id))!.service_name}`),
    ]) {
      if (existsSync(`/proc/${pid}`)) expect(readFileSync(`/proc/${pid}/environ`, 'utf8')).not.toContain('AWS_');
    }
    process.kill(engine!.pid, 'SIGKILL');
    await until('another engine answers', () =>
      answers(id).then(
        () => true,
        () => false,
      ),
    );
    expect(relay.granted(READS_MODEL)).toHaveLength(5);
  });

  it('deploys from an s3:// source through an outage of the store, and leaves the source as it was', async () => {
    const source = 's3://models/runs/sft-7';
    await weed.putFolder(source, await makeCheckpoint(rig.root, { seed: 70 }));
    const before = await weed.everything(source);
    relay.fail(READS_MODEL, 503, 3);
    const id = await rig.deploy({ model_repo: source, generation_params });
    expect(await rig.api.get(id)).toMatchObject({ submission_id: 'models-sft-7_v1', model_repo: 'models/sft-7' });
    await answers(id);
    expect(await rig.lines(id, /Starting it again/)).toEqual([]);
    await rig.api.signalAndWait(id, 'teardown');
    expect(await weed.everything(source)).toEqual(before);
  });

  it("lists a trainer's prefix for a command that has no credentials, and takes its last checkpoint", async () => {
    const run = 's3://models/runs/tickets';
    const last = await makeCheckpoint(rig.root, { seed: 72 });
    await weed.putFolder(`${run}/checkpoint-9`, await makeCheckpoint(rig.root, { seed: 71 }));
    const tokenizer = readdirSync(last).filter((file) => /token|template/.test(file));
    for (const file of tokenizer) await weed.put(`${run}/${file}`, readFileSync(join(last, file)));
    for (const file of tokenizer) rmSync(join(last, file));
    await weed.putFolder(`${run}/checkpoint-8`, last);
    await weed.put(`${run}/checkpoint-10/config.json`, Buffer.from('{}'));

    const { plan, submission_id } = await rig.api.dryRun({ model_repo: run, generation_params });
    expect(submission_id).toBe('models-tickets_v1');
    expect(plan[0]!.does).toMatch(/last whole checkpoint, checkpoint-9\. checkpoint-10 is not whole/);

    await weed.putFolder(`${run}/final`, last);
    const { code, stdout, stderr } = await slipway(['submit', run, '--all-checkpoints', '--dry-run'], {
      client: rig.api,
    });
    expect([code, stderr]).toEqual([0, '']);
    expect(stdout).toContain('Skipping final, which has the same weights as checkpoint-8.');
    expect(stdout.match(/^s3:.*/gm)).toEqual([`${run}/checkpoint-8`, `${run}/checkpoint-9`]);
  });

  it("keeps a developer's upload in the bucket, and reads it from there across its parts", async () => {
    const folder = await makeCheckpoint(rig.root, { hidden: 512, intermediate: 1536, layers: 2 });
    const env = { SLIPWAY_URL: rig.url, SLIPWAY_API_KEY: apiKeyOf(rig.home) };
    const stdin = JSON.stringify({ generation_params });
    const submitted = await slipway(['submit', folder, '-f', '-', '--wait', 'none', '--json'], { env, stdin });
    const id = JSON.parse(submitted.stdout).submission_id;
    const { artifact_uri } = await until('it is converted', async () => {
      const record = await rig.api.get(id);
      return record.artifact_uri ? record : undefined;
    });
    await slipway(['convert', folder, '--out', `${folder}-gguf`], { env: rig.env });
    const model = await weed.read(`${artifact_uri}/model.gguf`);
    expect(model.equals(readFileSync(`${folder}-gguf/model.gguf`))).toBe(true);
    await rig.api.signalAndWait(id, 'teardown');
    await rig.api.removeUpload((await rig.api.listUploads()).uploads[0]!.upload_id);
  });

  it('aborts the upload on cancel', async () => {
    const { id, release } = await submitAndHold(rig, 'convert');
    expect(await weed.everything(STORE)).toContainEqual(expect.stringMatching(/^upload of/));
    expect((await rig.api.signalAndWait(id, 'cancel')).submission.status).toBe('cancelled');
    expect(await weed.everything(STORE)).toEqual([]);
    release();
  });

  it('lets a fetch outlive the worker, and ends it on teardown', async () => {
    relay.fail(READS_MODEL, 'silence');
    const id = await rig.submit({ generation_params });
    await until('the fetch is under way', () => relay.seen(READS_MODEL).length > 0);
    const running = jobs();
    expect(running).toHaveLength(1);
    await rig.restart('worker');
    expect(jobs()).toEqual(running);
    await rig.api.signalAndWait(id, 'teardown');
    expect(rig.engineSaw(id, 'start')).toEqual([]);
  });

  it('starts no engine on an object that does not match the manifest, and converts it again', async () => {
    const request = { model_repo: await rig.newRepo(), generation_params };
    const first = await rig.deploy(request);
    const { artifact_uri } = await rig.api.get(first);
    const model = await weed.read(`${artifact_uri}/model.gguf`);
    await weed.put(`${artifact_uri}/model.gguf`, Buffer.from(model).fill(7, model.length - 64));

    const second = await rig.deploy(request);
    expect(await rig.lines(second, /part 1 of model\.gguf does not match .* being converted again/)).toHaveLength(1);
    expect(rig.engineSaw(second, 'start')).toHaveLength(1);
    expect((await weed.read(`${artifact_uri}/model.gguf`)).equals(model)).toBe(true);
    await answers(second);
  });
});
