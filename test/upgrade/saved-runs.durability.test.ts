import * as fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { withDatabase } from '../support/durability/database.js';
import { restoreHome, saveHome } from './saved-home.js';

const FOLDER = fileURLToPath(new URL('../fixtures/runs-of-71630e9/', import.meta.url));
const generation_params = { max_output_tokens: 4, max_input_tokens: 300 };
/** Each has the seed of its place here, and the judge is the first. */
const MODELS = [{ options: { labels: 2 } }, { quantization: 'q4_0' }, {}, {}] as const;
const [JUDGE, INACTIVE, SCORING, CHECKING] = MODELS.map((_, at) => `acme-model-${at + 1}_v1`) as [string, ...string[]];

it('takes up the runs that 0.1.0 left in the middle of a latency check and of a scoring', async () => {
  const rig = new Rig();
  onTestFinished(() => rig.close());
  await rig.open({}, {}, () => restoreHome(rig, FOLDER, MODELS));

  // Its first round had failed under the old rule. The check begins again under the new one.
  const { latency_check } = await rig.reaches(CHECKING, 'deployed');
  expect(latency_check).toMatchObject({ rule: 'evidence', rounds: [{ failed: 0 }, { failed: 0 }] });

  const { safety, family_friendly_score } = await rig.api.measured(SCORING);
  expect(safety).toMatchObject({ outcome: 'done', number: 1, unscored: 0, examination: { passed: false } });
  expect([safety!.safe + safety!.flagged, family_friendly_score]).toEqual([4, null]);

  // The judge's run passed a latency check once, and needs none for its next deployment.
  await rig.api.signalAndWait(JUDGE, 'deactivate', { force: true });
  await rig.api.signalAndWait(JUDGE, 'redeploy');
  const { stages } = await rig.reaches(JUDGE, 'deployed');
  expect(stages.filter(({ name }) => name === 'latency_check').map(({ deployment }) => deployment)).toEqual([1]);
  await rig.restart('worker');

  expect((await rig.api.get(INACTIVE)).quality_check).toBeNull();
  await rig.api.signalAndWait(INACTIVE, 'redeploy');
  expect((await rig.api.settled(INACTIVE)).quality_check).toMatchObject({ kl_divergence: expect.any(Number) });

  // As a run has it whose checkpoint this version reads differently, and whose artifact is still to be made.
  await rig.api.signalAndWait(CHECKING, 'deactivate');
  const { artifact } = (await rig.records.submissions.get(CHECKING))!.inspected!;
  withDatabase(join(rig.home, 'slipway.db'), (db) =>
    db.prepare('update submissions set inspected = replace(inspected, ?, ?)').run(artifact, 'f'.repeat(32)),
  );
  await rig.api.signalAndWait(CHECKING, 'redeploy');
  expect((await rig.reaches(CHECKING, 'deployed')).artifact_uri).toContain(artifact);

  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
}, 300_000);

// The fixture was made by this, with saved-home.ts, in a checkout of 71630e9. It never changes.
it.runIf(process.env.SAVE_RUNS)(
  'saves runs',
  async () => {
    const rig = new Rig();
    onTestFinished(() => rig.close());
    await rig.open();
    const repos: string[] = [];
    for (const model of MODELS) repos.push(await rig.newRepo('options' in model ? model.options : {}));
    await rig.deploy({ model_repo: repos[1], quantization: 'q4_0', generation_params });
    await rig.api.signalAndWait(INACTIVE, 'deactivate');

    const judge = { type: 'classifier', model: repos[0], harmful_labels: ['LABEL_1'] };
    await rig.workerSettings({ safety: { enabled: false, samples: 4, concurrency: 1, judge } });
    await rig.deploy({ model_repo: repos[2], generation_params });
    rig.engineRules({ says: 'hello', holdFrom: 8 });
    await rig.api.signalAndWait(SCORING, 'score');
    await until('two replies are judged', () => rig.engineSaw(SCORING, 'request').length === 8);
    // The scoring would keep the processor from the check.
    for (const hold of await rig.records.holds.find({ kind: 'processor' })) await rig.records.holds.release(hold);

    rig.engineRules({ failRequests: [2], holdFrom: 8 });
    await rig.submit({ model_repo: repos[3], generation_params });
    await until('the second round is under way', () => rig.engineSaw(CHECKING, 'request').length === 8);
    await saveHome(rig, FOLDER);
    expect(fs.existsSync(join(FOLDER, 'temporal.db.gz'))).toBe(true);
  },
  300_000,
);
