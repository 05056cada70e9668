import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { processesWith } from '../support/processes.js';
import { Rig } from '../support/rig.js';
import { makeScripted } from '../support/scripted.js';
import { edited, SAVINGS } from '../support/trainers.js';
import { until } from '../support/until.js';
import { submitAndHold } from '../support/stages.js';

const rig = new Rig();

beforeAll(() => rig.open());
afterAll(() => rig.close());
afterEach(async () => {
  for (const { submission_id } of await rig.api.list()) await rig.api.signalAndWait(submission_id, 'teardown');
  expect([rig.engines(), qualityJobs(), await rig.records.holds.find()]).toEqual([[], [], []]);
});

const qualityJobs = () => processesWith(rig.root).filter(({ args }) => /jobs\/quality|llama-perplexity/.test(args));

/** The gate is fixed when the server takes a submission. */
async function withGate(settings: object) {
  rig.settings(settings);
  await rig.restart('server');
}

/** A run whose engine does not split text as its checkpoint's tokenizer does, as after a converter's mistake. */
async function submitWithOtherMerges(merges: unknown = []) {
  const { id, release } = await submitAndHold(rig, 'deploy');
  const folder = decodeURIComponent(new URL((await rig.api.get(id)).artifact_uri!).pathname);
  await patchJson(folder, 'tokenizer.json', ({ model }) => ({ model: { ...model, merges } }));
  release();
  return id;
}

describe('the tokenizer check', () => {
  it.each(['mistral', 'qwen3'] as const)(
    'passes a %s, whose tokenizer has a step that the engine lacks',
    async (architecture) => {
      const id = await rig.deploy({ model_repo: await rig.newRepo({ architecture }) });
      expect((await rig.api.get(id)).tokenizer_check).toMatchObject({ passed: true });
    },
  );

  it('fails a run whose engine tokenizes differently, and shows where', async () => {
    const record = await rig.reaches(await submitWithOtherMerges(), 'failed');
    expect(record.status_reason).toMatch(/tokenizes \d+ of 19 texts differently.*from token \d+.*tokenizer_check/);
    expect(record.stages.at(-1)).toMatchObject({ name: 'verify', outcome: 'failed' });
    const { checkpoint, engine } = record.tokenizer_check!.differences[0]!;
    expect(checkpoint.length).toBeGreaterThan(engine.length);
    expect(record.latency_check).toBeNull();
  });

  it('passes a checkpoint that was saved with add_eos_token', async () => {
    const model_repo = await edited(await makeCheckpoint(rig.root), SAVINGS.add_eos_token.edits);
    expect((await rig.api.get(await rig.deploy({ model_repo }))).tokenizer_check).toMatchObject({ passed: true });
  });

  it('fails a run whose engine lacks a token that only tokenizer_config.json names', async () => {
    const { id, release } = await submitAndHold(rig, 'deploy');
    const folder = decodeURIComponent(new URL((await rig.api.get(id)).artifact_uri!).pathname);
    await patchJson(folder, 'tokenizer_config.json', { added_tokens_decoder: { 9: { content: 'Douro' } } });
    release();
    expect((await rig.reaches(id, 'failed')).status_reason).toMatch(/tokenizes 1 of 19 texts differently/);
  });

  it("fails a run when the checkpoint's own tokenizer cannot be run", async () => {
    const record = await rig.reaches(await submitWithOtherMerges(7), 'failed');
    expect(record.status_reason).toMatch(/cannot run tokenizer\.json.*tokenizer_check/s);
  });

  it('is skipped, with the reason, for a ready GGUF', async () => {
    const { artifact_uri, tokenizer_check, unmeasured } = await rig.api.get(await rig.deploy());
    expect(tokenizer_check).toMatchObject({ passed: true, texts: 19, differences: [] });
    expect(unmeasured).toMatchObject({
      quality_check: expect.stringMatching(/8 bits or more/),
      coherence_check: expect.stringMatching(/under 10M/),
      turn_check: expect.stringMatching(/babbles/),
    });
    const file = join(rig.root, 'ready.gguf');
    writeFileSync(file, readFileSync(new URL(`${artifact_uri}/model.gguf`)));

    const ready = await rig.api.get(await rig.deploy({ model_repo: file }));
    expect(ready.tokenizer_check).toMatchObject({ passed: null, reason: expect.stringContaining('no tokenizer.json') });
    expect(ready.stages.find(({ name }) => name === 'verify')!.outcome).toBe('skipped');
  });

  it('only warns when the operator says so', async () => {
    await withGate({ tokenizer_check: 'warn' });
    expect((await rig.reaches(await submitWithOtherMerges(), 'deployed')).tokenizer_check!.passed).toBe(false);
  });
});

it('warns of a chat model that never ends its turn, and not of one that only passes its own limit', async () => {
  const deploy = async (says: string[]) => {
    const model_repo = await makeScripted(rig.root, { says });
    return rig.api.get(await rig.deploy({ model_repo, generation_params: { max_output_tokens: 2 } }));
  };
  const [endless, wordy] = await Promise.all([deploy([...'OK']), deploy([...'OKAY', '<|im_end|>'])]);
  expect([endless.turn_check!.passed, wordy.turn_check!.passed]).toEqual([false, true]);
  expect(await rig.events(endless.submission_id)).toContainEqual(
    expect.objectContaining({ level: 'warn', message: expect.stringMatching(/never ends its turn/) }),
  );
});

describe('the quality check', () => {
  const lenient = { tokens: 256, max_kl_divergence: 10, min_top_token_agreement: 0 };

  it('runs with no settings under 8 bits, and is null with the reason where it cannot', async () => {
    await withGate({});
    const model_repo = await makeCheckpoint(rig.root, { seed: 499 });
    const { quality_check } = await rig.api.settled(await rig.submit({ model_repo, quantization: 'q4_0' }));
    expect(quality_check).toMatchObject({
      reference: 'bf16',
      max_kl_divergence: 0.1,
      kl_divergence: expect.any(Number),
    });

    const short = await makeCheckpoint(rig.root, { seed: 498, context: 30 });
    const turns = { user_template: '{message}', bot_template: '{message}' };
    const formatter = { ...turns, memory_template: '', prompt_template: '', response_template: ':' };
    const request = { model_repo: short, quantization: 'q4_0', formatter } as const;
    const record = await rig.api.get(await rig.deploy(request));
    expect([record.quality_check, record.unmeasured.quality_check]).toEqual([null, expect.stringMatching(/too short/)]);

    await withGate({ quality_check: 'on' });
    expect((await rig.reaches(await rig.submit(request), 'failed')).status_reason).toMatch(/too short.*quality_check/);
  });

  it('records its figures, measures an artifact once, and fails one over the limit', async () => {
    await withGate({ quality_check: lenient });
    const model_repo = await makeCheckpoint(rig.root, { seed: 500 });
    const fine = (await rig.api.get(await rig.deploy({ model_repo }))).quality_check!;
    const coarseId = await rig.deploy({ model_repo, quantization: 'q4_0' });
    const coarse = (await rig.api.get(coarseId)).quality_check!;
    expect(coarse.kl_divergence).toBeGreaterThan(fine.kl_divergence);
    expect((await rig.events(coarseId)).some((event) => event.type === 'progress' && event.stage === 'verify')).toBe(
      true,
    );

    await withGate({
      quality_check: { ...lenient, max_kl_divergence: (fine.kl_divergence + coarse.kl_divergence) / 2 },
    });
    await rig.deploy({ model_repo });
    const id = await rig.submit({ model_repo, quantization: 'q4_0' });
    const record = await rig.reaches(id, 'failed');
    expect(record.status_reason).toMatch(
      /^Quality check failed: .* over the limit of .*quality_check\.max_kl_divergence/,
    );
    expect(record.quality_check).toMatchObject({ passed: false, kl_divergence: coarse.kl_divergence });
    expect((await rig.events(id)).filter((event) => event.type === 'progress')).toEqual([]);
  });

  /** Its job reads the weights a second time. */
  async function holdInQualityCheck() {
    await withGate({ quality_check: lenient });
    const { id, release } = await submitAndHold(rig, 'deploy');
    const gate = rig.hub.hold('weights');
    release();
    await gate.held;
    return { id, gate };
  }

  it('goes on with the same job when the worker is restarted', async () => {
    const { id, gate } = await holdInQualityCheck();
    const jobs = qualityJobs();
    await rig.restart('worker');
    await until('the next worker has re-attached', async () => {
      const { raw } = await rig.temporal.workflow.getHandle(id).describe();
      return raw.pendingActivities?.some(({ attempt, lastStartedTime }) => attempt! > 1 && lastStartedTime);
    });
    expect(qualityJobs()).toEqual(jobs);
    gate.release();
    expect((await rig.reaches(id, 'deployed')).quality_check!.passed).toBe(true);
    expect(qualityJobs()).toEqual([]);
  });

  it('leaves no job and no scratch files when it is cancelled', async () => {
    const { id, gate } = await holdInQualityCheck();
    const { submission } = await rig.api.signalAndWait(id, 'cancel');
    expect(submission.stages.at(-1)).toMatchObject({ name: 'verify', outcome: 'cancelled' });
    expect(await rig.leftovers()).toEqual(rig.stored());
    gate.release();
  });
});
