import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { BrokenArtifact, compareModels } from '../../jobs/quality/perplexity.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { until } from '../support/until.js';
import { convertFolder, scratchFolder, tools } from './harness.js';
import { converted } from './quality-job.js';

const scratch = scratchFolder();

test('q4_0 does more damage than q8_0, and each is measured once', async () => {
  const folder = await makeCheckpoint(scratch);
  const measure = await converted(scratch, folder, 'q8_0');
  const fine = await measure();
  const coarse = await (await converted(scratch, folder, 'q4_0'))();
  expect(fine).toMatchObject({ tokens: 300, reference: 'bf16' });
  expect(fine.lines.at(-2)).toEqual({ type: 'progress', done: 600, total: 600, unit: 'tokens' });
  expect(fine.kl_divergence).toBeGreaterThan(0);
  expect(coarse.kl_divergence).toBeGreaterThan(5 * fine.kl_divergence);
  expect(coarse.top_token_agreement).toBeLessThan(fine.top_token_agreement);

  fs.rmSync(folder, { recursive: true });
  expect(await measure()).toEqual({ ...fine, lines: [{ type: 'done' }] });
});

test('fits a model with a short context and learned positions', async () => {
  const folder = await makeCheckpoint(scratch, { architecture: 'gpt2', context: 64 });
  expect(await (await converted(scratch, folder, 'q8_0'))()).toMatchObject({ tokens: 300, reference: 'f16' });
});

test('a model that does not load, or whose output is NaN, is an error and not a figure', async () => {
  const reference = await convertFolder(await makeCheckpoint(scratch));
  const compare = (quantized: string) =>
    compareModels({
      program: tools.llama_perplexity,
      reference,
      quantized,
      contextLength: 64,
      tokens: 32,
      folder: scratch,
      onLine: () => undefined,
    });
  // On a busy machine the real program may lose its cause at every try.
  await until('the error names the missing file', async () => {
    const failure = await compare(join(scratch, 'missing.gguf')).catch((error) => error);
    expect(failure.message).toMatch(/failed on the quantized model/);
    return /failed on the quantized model.*missing\.gguf/.test(failure.message);
  });

  expect(await compare(reference)).toMatchObject({ top_token_agreement: 1 });
  const bytes = fs.readFileSync(reference);
  fs.writeFileSync(`${reference}.nan`, bytes.fill(0xff, bytes.length - 20_000));
  await expect(compare(`${reference}.nan`)).rejects.toThrow(BrokenArtifact);
});
