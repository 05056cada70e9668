import * as fs from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { entriesOf } from '../../adapters/source/open.js';
import { everyModelIn, finalModelIn } from '../../application/checkpoint/choose-models.js';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { modelFoldersIn, savedModelOf } from '../../application/checkpoint/trainer-folder.js';
import { SlipwayClient } from '../../client/api.js';
import { labelOf, parseSourceRef, repoNameOf } from '../../domain/checkpoint/source.js';
import { slipway } from '../cli/support.js';
import { openSite } from '../inference/site.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { disk, OFFLINE, scratchFolder } from './harness.js';

const root = scratchFolder();
const plain = await makeCheckpoint(root);
const sharded = await makeCheckpoint(root, { shards: 2 });
const TOKENIZER = fs.readdirSync(plain).filter((file) => /token|template/.test(file));

/** A run's folder. A number is a model, whose weights differ from other numbers' in one byte, and a string is a file. */
function runWith(contents: Record<string, number | string>) {
  const run = join(fs.mkdtempSync(join(root, 'runs-')), 'tickets');
  for (const [name, content] of Object.entries(contents)) {
    const path = join(run, name);
    fs.mkdirSync(dirname(path), { recursive: true });
    if (typeof content === 'string') {
      fs.writeFileSync(path, content);
      continue;
    }
    fs.cpSync(plain, path, { recursive: true });
    const weights = fs.readFileSync(join(path, 'model.safetensors'));
    weights[weights.length - 4] = content;
    fs.writeFileSync(join(path, 'model.safetensors'), weights);
  }
  return run;
}

it.each([
  ['/runs/tickets-a/checkpoint-10', 'local/tickets-a'],
  ['/runs/tickets-a/final_checkpoint/', 'local/tickets-a'],
  ['/runs/tickets-a/global_step_10/actor/huggingface', 'local/tickets-a'],
  ['/tickets-a/out', 'local/tickets-a-out'],
  ['/tickets-a/out/checkpoint-10', 'local/tickets-a-out'],
  ['/tickets-b/outputs/lora-out/merged', 'local/tickets-b-outputs-lora-out'],
  ['/saves/qwen/lora/sft/checkpoint-5', 'local/qwen-lora-sft'],
  ['/data/lora/tickets', 'local/tickets'],
  ['/stages/step_1/checkpoint-10', 'local/stages-step_1'],
  ['/models/final.gguf', 'local/final'],
  ['s3://team/runs/tickets/epoch_2', 'team/tickets'],
  ['s3://team/out/checkpoint-1', 'team/out'],
  ['s3://team/checkpoint-1', 'team/team'],
  ['acme/checkpoint-10', 'acme/checkpoint-10'],
])('%s is named %s', (model, name) => expect(repoNameOf(parseSourceRef(model))).toBe(name));

describe('a checkpoint is whole', () => {
  async function savedModelsIn(run: string) {
    const ref = { type: 'disk', path: run } as const;
    const folders = await modelFoldersIn(ref, await entriesOf(ref, OFFLINE), OFFLINE);
    return Promise.all(folders.map((folder) => savedModelOf(folder, OFFLINE)));
  }
  const without = (file: string) => (folder: string) => fs.rmSync(join(folder, file));
  const cut = (file: string) => (folder: string) =>
    fs.truncateSync(join(folder, file), fs.statSync(join(folder, file)).size - 9);
  const asShards = (then: (folder: string) => void) => (folder: string) => {
    without('model.safetensors')(folder);
    fs.cpSync(sharded, folder, { recursive: true });
    then(folder);
  };

  it.each([
    [/model\.safetensors is cut off/, cut('model.safetensors')],
    [/no "model-00002-of-00002/, asShards(without('model-00002-of-00002.safetensors'))],
    [/no model\.safetensors or .*index/, asShards(without('model.safetensors.index.json'))],
    [/no weights/, without('model.safetensors')],
    [/no config\.json/, without('config.json')],
    [/tokenizer\.json is not valid JSON/, cut('tokenizer.json')],
    [/no tokenizer\.json/, without('tokenizer.json')],
    [/no tokenizer_config\.json/, without('tokenizer_config.json')],
    [/no trainer_state\.json/, (folder: string) => fs.writeFileSync(join(folder, 'optimizer.pt'), '')],
    [/pickle/, (folder: string) => fs.renameSync(join(folder, 'model.safetensors'), join(folder, 'pytorch_model.bin'))],
  ])('unless %s', async (why, damage) => {
    const run = runWith({ 'checkpoint-1': 1 });
    expect(await savedModelsIn(run)).toMatchObject([{ labels: { step: '1' }, isFinal: false, unfinished: null }]);
    damage(join(run, 'checkpoint-1'));
    expect(await savedModelsIn(run)).toMatchObject([{ unfinished: expect.stringMatching(why) }]);
  });

  it('only once it has the optional files that the one before it has', async () => {
    const run = runWith({ step_1: 1, step_2: 2, 'step_1/chat_template.jinja': '{{ messages }}' });
    fs.rmSync(join(run, 'step_2/chat_template.jinja'), { force: true });
    const models = await savedModelsIn(run);
    expect(models.map(({ unfinished }) => unfinished)).toEqual([null, expect.stringMatching(/no chat_template/)]);
  });

  it('with no trainer_state.json, at once after save_model and else when it has rested', async () => {
    const run = runWith({
      step1: 1,
      'step1/trainer_state.json': '{}',
      step2: 2,
      'step2/training_args.bin': '',
      step3: 3,
    });
    const faults = async () => (await savedModelsIn(run)).map(({ unfinished }) => unfinished);
    expect(await faults()).toEqual([null, null, expect.stringMatching(/no trainer_state.json.*10 minutes/)]);
    vi.setSystemTime(Date.now() + 601_000);
    onTestFinished(() => void vi.useRealTimers());
    expect(await faults()).toEqual([null, null, null]);
  });

  it('as an adapter with a config, and with no part of a tokenizer or all of it', async () => {
    const run = runWith({ 'checkpoint-1/README.md': '' });
    fs.cpSync(join(plain, 'model.safetensors'), join(run, 'checkpoint-1/adapter_model.safetensors'));
    expect(await savedModelsIn(run)).toMatchObject([{ unfinished: 'it has no adapter_config.json' }]);
    fs.writeFileSync(join(run, 'checkpoint-1/adapter_config.json'), '{}');
    expect(await savedModelsIn(run)).toMatchObject([{ unfinished: null }]);
    // As rsync leaves it while it copies optimizer.pt.
    fs.writeFileSync(join(run, 'checkpoint-1/chat_template.jinja'), '{{ messages }}');
    expect(await savedModelsIn(run)).toMatchObject([{ unfinished: 'it has no tokenizer.json' }]);
  });
});

describe('the final model', () => {
  it.each([
    ['', {}, { '': 1, 'checkpoint-9': 2, merged: 3 }],
    ['', { step: '12' }, { '': 1, 'trainer_state.json': '{"global_step": 12, "best_model_checkpoint": null}' }],
    ['', {}, { '': 1, 'trainer_state.json': '{"global_step": 12, "best_model_checkpoint": "out/checkpoint-9"}' }],
    ['', { step: '12' }, { '': 1, 'trainer_state.json': '{"global_step": 12, "log_history": [NaN, -Infinity]}' }],
    ['final', {}, { final: 1, 'checkpoint-9': 2 }],
    ['checkpoint-10', { step: '10' }, { 'checkpoint-9': 1, 'checkpoint-10': 2, 'tmp-checkpoint-11': 3 }],
    ['checkpoint-9', { step: '9' }, { 'checkpoint-9': 1, 'checkpoint-10/config.json': '{}', 'config.json': '{}' }],
    ['epoch_1', { epoch: '1' }, { epoch_0: 1, epoch_1: 2 }],
    ['global_step_5/actor/huggingface', { step: '5' }, { 'global_step_5/actor/huggingface': 1 }],
  ])('is in "%s" with %j, given %j', async (place, labels, contents) => {
    const run = runWith(contents);
    const found = await finalModelIn(disk(run), OFFLINE);
    expect([relative(run, labelOf(found.ref)), found.labels]).toEqual([place, labels]);
    expect(found.note).toEqual(place ? expect.stringContaining(place) : undefined);
  });

  it.each([
    [/several final models.*final, .*merged/, { final: 1, merged: 2 }],
    [/final is not whole: model\.safetensors is cut off/, { 'checkpoint-9': 1, 'final/model.safetensors': '' }],
    [/no whole model.*checkpoint-9 is not whole/, { 'checkpoint-9/config.json': '{}' }],
    [/subfolders: .*mine, .*v0-20260101-120000\.$/, { mine: 1, 'v0-20260101-120000/checkpoint-9': 2, 'logs/a': '' }],
  ])('is not guessed: %s', async (said, contents) => {
    await expect(finalModelIn(disk(runWith(contents)), OFFLINE)).rejects.toThrow(said);
  });

  it('is not the only one that a subfolder may hold, which is said', async () => {
    const { notes } = await everyModelIn(disk(runWith({ step100: 1, v1: 2, 'logs/a': '' })), OFFLINE);
    expect(notes).toEqual([expect.stringMatching(/^Skipping \S+v1, whose name is not like checkpoint-20/)]);
  });

  it('is what convert takes', async () => {
    const run = runWith({ 'checkpoint-9': 1, final: 2 });
    const { code, stdout } = await slipway(['convert', run, '--out', `${run}-gguf`, '--json']);
    expect([code, JSON.parse(stdout).source.model]).toEqual([0, join(run, 'final')]);
  });

  it.each([
    [1, ['9', '10']],
    [2, ['9', '10']],
    [3, ['9', '10', 'final']],
  ])('with weights %i leaves the steps %j', async (weights, steps) => {
    const { models } = await everyModelIn(
      disk(runWith({ '': weights, 'checkpoint-9': 1, 'checkpoint-10': 2 })),
      OFFLINE,
    );
    expect(models.map(({ labels }) => labels.step)).toEqual(steps);
  });
});

it("a checkpoint with no tokenizer takes the run's, if that may be read", async () => {
  const run = runWith({ 'checkpoint-1': 1 });
  const folder = join(run, 'checkpoint-1');
  const { artifact } = await inspectSource(disk(folder), 'q8_0', OFFLINE);
  for (const file of TOKENIZER) fs.renameSync(join(folder, file), join(run, file));
  expect(await inspectSource(disk(folder), 'q8_0', OFFLINE)).toMatchObject({ artifact });
  await expect(inspectSource(disk(folder), 'q8_0', { ...OFFLINE, allowed: [folder] })).rejects.toThrow(/no tokenizer/);
});

describe('submitting', () => {
  const run = runWith({
    'checkpoint-10': 2,
    'checkpoint-9': 1,
    'checkpoint-11/config.json': '{}',
    'all_results.json': '{}',
    '../keys.yaml': 'labels: { team: support }',
  });
  const cwd = dirname(run);
  const NOW = ['--wait', 'none', '--json'];

  it('--all-checkpoints makes versions of one model in order of step', async () => {
    const { api: client } = await openSite();
    const line = ['submit', '-f', 'keys.yaml', 'tickets', '--all-checkpoints', '--evaluate-only', ...NOW];
    const { code, stdout, stderr } = await slipway(line, { client, cwd });
    expect([code, stderr]).toEqual([0, expect.stringContaining('Skipping checkpoint-11, which is not whole')]);
    expect(JSON.parse(stdout)).toMatchObject([
      { submission_id: 'local-tickets_v1', labels: { step: '9', team: 'support' }, evaluate_only: true },
      { submission_id: 'local-tickets_v2', labels: { step: '10', team: 'support' }, evaluate_only: true },
    ]);

    const single = await slipway(['submit', 'tickets', ...NOW], { client, cwd });
    expect(single.stderr).toMatch(/no final model.*checkpoint-10\. checkpoint-11 is not whole/);
    expect(JSON.parse(single.stdout)).toMatchObject({ submission_id: 'local-tickets_v3', labels: { step: '10' } });

    const hub = await slipway(['submit', 'acme/tickets', '--all-checkpoints'], { client });
    expect([hub.code, hub.stderr]).toEqual([2, expect.stringContaining('only the top of a Hub repo')]);
  });

  it('a resubmission keeps its model, and its step goes with its source', async () => {
    const { api, records, submit } = await openSite();
    const { gate } = await submit();
    const request = { model_repo: join(run, 'checkpoint-9') };
    const earlier = { model_repo: 'local/checkpoint-9', developer_uid: 'admin', request, gate };
    const { id } = (await records.submissions.create(earlier)).submission;
    expect(await api.resubmit(id, {})).toMatchObject({ submission_id: 'local-checkpoint-9_v2' });

    const { submission_id, labels } = await api.submit(request);
    expect([submission_id, labels]).toEqual(['local-tickets_v1', { step: '9' }]);
    expect((await api.resubmit(submission_id, { model_repo: join(run, 'checkpoint-10') })).labels).toEqual({
      step: '10',
    });
    expect((await api.resubmit(submission_id, { model_repo: run })).labels).toEqual({});
  });

  it('the server lists only what allowed_sources allows', async () => {
    const linked = runWith({ 'notes.txt': '' });
    fs.symlinkSync(plain, join(linked, 'checkpoint-1'));
    const { api, url } = await openSite({ allowed_sources: [run, linked] });
    const developer = new SlipwayClient({ url, apiKey: (await api.createKey({ developer_uid: 'ana' })).api_key });
    expect((await developer.checkpoints(run)).models).toHaveLength(2);
    await expect(developer.checkpoints(cwd)).rejects.toMatchObject({ status: 403 });
    await expect(developer.checkpoints(linked)).rejects.toThrow(/a link that leads elsewhere/);
  });
});
