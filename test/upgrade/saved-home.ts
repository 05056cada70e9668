import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { slipway } from '../cli/support.js';
import { makeCheckpoint, patchJson } from '../support/checkpoints.js';
import type { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { withDatabase } from '../support/durability/database.js';

/** Puts a saved home into a rig that has not started. `models` are the repos that the Hub had, in order. */
export async function restoreHome(
  rig: Rig,
  folder: string,
  models: readonly { options?: TinyOptions; quantization?: string }[],
) {
  const records = join(rig.home, 'slipway.db');
  fs.cpSync(join(folder, 'home'), rig.home, { recursive: true });
  fs.writeFileSync(records, gunzipSync(fs.readFileSync(join(folder, 'slipway.db.gz'))));
  fs.writeFileSync(join(rig.root, 'temporal.db'), gunzipSync(fs.readFileSync(join(folder, 'temporal.db.gz'))));
  replaceIn(records, '{root}', rig.root);
  const stored = withDatabase(records, (db) => db.prepare('select model_repo, artifact_uri from submissions').all());

  // Weights are not kept here, so the model files are made again beside their saved manifests.
  for (const [at, { options, quantization = 'q8_0' }] of models.entries()) {
    const repo = await rig.newRepo(options);
    const uri = stored.find(({ model_repo }) => model_repo === repo)?.artifact_uri;
    if (!uri) continue;
    const source = await makeCheckpoint(rig.root, { seed: at + 1, ...options });
    const out = join(rig.root, `made-${at}`);
    const converted = await slipway(['convert', source, '--quantization', quantization, '--out', out], {
      env: rig.env,
    });
    expect(converted).toMatchObject({ code: 0 });
    const artifact = join(rig.home, 'store', basename(uri));
    fs.renameSync(join(out, 'model.gguf'), join(artifact, 'model.gguf'));
    // Today's converter need not give the release's bytes, and an engine starts only on what the manifest describes.
    const { size, parts } = JSON.parse(fs.readFileSync(join(out, 'manifest.json'), 'utf8'));
    await patchJson(artifact, 'manifest.json', { size, parts });
  }
}

/** Stops the rig's worker and Temporal, and keeps their state without the weights. */
export async function saveHome(rig: Rig, folder: string, whileStill?: () => Promise<void>) {
  expect(fs.existsSync(folder)).toBe(false);
  await rig.stop('worker', 'SIGTERM');

  // As Temporal's retention would, long before this home is opened.
  const closed = "ExecutionStatus != 'Running'";
  for await (const { workflowId, runId } of rig.temporal.workflow.list({ query: closed })) {
    await rig.temporal.workflowService.deleteWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId, runId },
    });
  }
  await until('they are gone', async () => (await rig.temporal.workflow.count(closed)).count === 0);

  const filter = (path: string) => !path.endsWith('.gguf');
  for (const name of ['slipway.yaml', 'store'])
    fs.cpSync(join(rig.home, name), join(folder, 'home', name), { recursive: true, filter });
  await whileStill?.();
  await rig.stop('temporal', 'SIGTERM');
  replaceIn(join(rig.home, 'slipway.db'), rig.root, '{root}');
  for (const [place, name] of [
    [rig.home, 'slipway.db'],
    [rig.root, 'temporal.db'],
  ] as const) {
    // It drops what was deleted. Our own SQLite cannot read Temporal's schema.
    const copy = join(rig.root, `copy-${name}`);
    execFileSync('python3', [join(import.meta.dirname, 'vacuum.py'), join(place, name), copy]);
    fs.writeFileSync(join(folder, `${name}.gz`), gzipSync(fs.readFileSync(copy)));
  }
}

/** The records name the store by its path. */
function replaceIn(file: string, from: string, to: string) {
  withDatabase(file, (db) => {
    for (const [table, column] of [
      ['submissions', 'artifact_uri'],
      ['submissions', 'manifest'],
      ['events', 'body'],
    ]) {
      db.prepare(`update ${table} set ${column} = replace(${column}, ?, ?)`).run(from, to);
    }
  });
}
