import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { createStore } from '../../adapters/store/index.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { submitAndHold } from '../support/stages.js';

const rig = new Rig();
const STAGES = ['inspect', 'convert', 'deploy', 'latency_check'] as const;

beforeAll(() => rig.open());
afterAll(() => rig.close());
afterEach(() => rig.engineRules({}));

/** A finished artifact stays cached. Anything else, and any part of one, must be gone. */
async function expectNothingBut(cached: string[]) {
  const left = await rig.leftovers();
  const added = left.filter((each) => !cached.includes(each as string));
  const files = ['', '/manifest.json', '/model.gguf', '/tokenizer.json', '/tokenizer_config.json'];
  const whole = added.length === 0 ? [] : files.map((file) => `${added[0] as string}${file}`);
  expect(added).toEqual(whole);
  return added.length > 0;
}

describe.each(STAGES)('in %s', (stage) => {
  const converted = stage === 'deploy' || stage === 'latency_check';

  it('cancel leaves no process and no partial artifact', async () => {
    const before = rig.stored();
    const { id, release } = await submitAndHold(rig, stage);
    const { submission } = await rig.api.signalAndWait(id, 'cancel');
    expect(submission).toMatchObject({ status: 'cancelled', stage: null, artifact_uri: null });
    expect(submission.stages.at(-1)).toMatchObject({ name: stage, outcome: 'cancelled' });
    expect(await expectNothingBut(before)).toBe(converted);
    release();
  });

  it('teardown leaves nothing at all', async () => {
    const before = rig.stored();
    const { id, release } = await submitAndHold(rig, stage);
    expect((await rig.api.signalAndWait(id, 'teardown')).submission.status).toBe('torndown');
    expect(await rig.leftovers()).toEqual(before);
    release();
  });
});

describe.each([
  ['cancel', 'cancelled', 'CANCELLED'],
  ['terminate', 'failed', 'TERMINATED'],
] as const)("Temporal's own %s", (button, status, closing) => {
  it.each(['convert', 'latency_check'] as const)(`cleans up in %s, and ends in ${status}`, async (stage) => {
    const before = rig.stored();
    const { id, release } = await submitAndHold(rig, stage);
    await rig.temporal.workflow.getHandle(id)[button]();
    await rig.reaches(id, status);
    expect(await expectNothingBut(before)).toBe(stage !== 'convert');
    expect(await rig.closing(id)).toBe(closing);
    release();
  });

  it.each(['deployed', 'inactive'])(`cleans up when %s, and ends in ${status}`, async (from) => {
    const before = rig.stored();
    const id = await rig.deploy();
    if (from === 'inactive') await rig.api.signalAndWait(id, 'deactivate');
    await rig.temporal.workflow.getHandle(id)[button]();
    expect((await rig.reaches(id, status)).status_reason).toMatch(/in Temporal/);
    await expectNothingBut(before);
    expect(await rig.closing(id)).toBe(closing);
  });
});

describe('two submissions of the same weights', () => {
  it('share one conversion, which outlives the one that began it, and one artifact, which the last deletes', async () => {
    const before = rig.stored();
    const { id: first, repo, release } = await submitAndHold(rig, 'convert');
    const [job] = rig.jobs();
    const small = { model_repo: repo, generation_params: { max_input_tokens: 100, max_output_tokens: 2 } };
    const second = await rig.submit(small);
    await rig.logs(second, /^Converting to/);

    await rig.api.signalAndWait(first, 'teardown');
    expect(rig.jobs()).toEqual([job]);
    release();
    await rig.reaches(second, 'deployed');
    expect(rig.hub.requests.filter((request) => request.repo === repo && request.kind === 'weights')).toHaveLength(1);

    const third = await rig.deploy(small);
    expect((await rig.api.get(third)).stages[1]).toMatchObject({ name: 'convert', outcome: 'cached' });
    await rig.api.signalAndWait(second, 'teardown');
    expect(rig.stored()).toHaveLength(before.length + 5);
    await rig.api.signalAndWait(third, 'teardown');
    expect(await rig.leftovers()).toEqual(before);
  });

  it('make the artifact again when one arrives while it is being deleted', async () => {
    const model_repo = await rig.newRepo();
    const first = await rig.deploy({ model_repo });
    const name = (await rig.api.get(first)).artifact_uri!.split('/').at(-1)!;
    await rig.temporal.workflow.getHandle(first).cancel();
    await rig.reaches(first, 'cancelled');
    expect(await rig.records.holds.mark({ kind: 'artifact', name })).toBe(true);

    const second = await rig.submit({ model_repo });
    await until('it is in convert', async () => (await rig.api.get(second)).stage === 'convert');
    await createStore(join(rig.home, 'store')).remove(name);
    await rig.records.holds.unmark({ kind: 'artifact', name });
    expect((await rig.reaches(second, 'deployed')).stages[1]).toMatchObject({ name: 'convert', outcome: 'done' });
    await rig.api.signalAndWait(second, 'teardown');
  });
});

it('cancels a conversion that is waiting out a rate limit', async () => {
  const before = rig.stored();
  rig.hub.failNext(429, 1, { 'retry-after': '600' }, 'weights');
  const id = await rig.submit();
  await rig.logs(id, /Trying again in [3-6]00 s/);
  expect((await rig.api.signalAndWait(id, 'cancel')).submission.status).toBe('cancelled');
  expect(await rig.leftovers()).toEqual(before);
});

it('converts again when the conversion is terminated in Temporal, with one job at a time', async () => {
  const { id, release } = await submitAndHold(rig, 'convert');
  const [old] = rig.jobs();
  const [hold] = await rig.records.holds.find({ kind: 'job' });
  await rig.temporal.workflow.getHandle(hold!.holder).terminate();
  await until('a new job has taken over', () => {
    const jobs = rig.jobs();
    expect(jobs.length).toBeLessThan(2);
    return jobs[0] && jobs[0].pid !== old!.pid;
  });
  release();
  await rig.reaches(id, 'deployed');
});
