import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { cacheOf } from '../../adapters/tools/cache.js';
import { jobLine, type JobLine } from '../../domain/artifact/convert-job.js';
import { quality, qualityFile } from '../../domain/checkpoint/quality.js';
import type { Quantization } from '../../domain/artifact/quantization.js';
import { disk, OFFLINE, startJob, tools } from './harness.js';

const JOB = fileURLToPath(new URL('../../dist/jobs/quality/main.js', import.meta.url));

/** Converts a folder, and returns what runs the quality job on the artifact. */
export async function converted(scratch: string, folder: string, quantization: Quantization) {
  const [store, TMPDIR] = ['store-', 'tmp-'].map((name) => fs.mkdtempSync(join(scratch, name))) as [string, string];
  const inspection = await inspectSource(disk(folder), quantization, OFFLINE);
  expect((await startJob(inspection, store).ended).last).toEqual({ type: 'done' });
  const { source, artifact } = inspection;
  const spec = { source, artifact, quantization, store, ggml_library: tools.ggml_library, tokens: 300 };
  const env = { TMPDIR, PATH: process.env.PATH, SLIPWAY_CACHE: cacheOf(), HF_ENDPOINT: OFFLINE.endpoint };
  return async () => {
    const output = await new Promise<string>((resolve) =>
      execFile(process.execPath, [JOB, JSON.stringify(spec)], { env }, (_, stdout) => resolve(stdout)),
    );
    const lines: JobLine[] = output
      .trim()
      .split('\n')
      .map((line) => jobLine.parse(JSON.parse(line)));
    expect(lines.at(-1)).toEqual({ type: 'done' });
    expect(fs.readdirSync(TMPDIR)).toEqual([]);
    return { lines, ...quality.parse(JSON.parse(fs.readFileSync(join(store, artifact, qualityFile(300)), 'utf8'))) };
  };
}
