import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ensureCompressor } from '../../adapters/tools/index.js';
import { BrokenArtifact, compareModels } from '../../jobs/quality/perplexity.js';
import { compareInTransformers, refuseIfTooLarge } from '../../jobs/quality/transformers.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { convertFolder, scratchFolder, tools, UNQUANTIZED } from './harness.js';
import { converted } from './quality-job.js';

const scratch = scratchFolder();
const extended = { tags: 'extended' };

test('w4a16 does more damage than fp8', extended, async () => {
  // These random weights have logits so large that 16-bit arithmetic would do as much damage.
  const folder = await makeCheckpoint(scratch, { hidden: 128, dtype: 'F32' });
  const fine = await (await converted(scratch, folder, 'fp8'))();
  const coarse = await (await converted(scratch, folder, 'w4a16'))();
  expect(fine).toMatchObject({ tokens: 300, reference: 'f32' });
  expect(fine.lines.at(-2)).toEqual({ type: 'progress', done: 600, total: 600, unit: 'tokens' });
  expect(fine.kl_divergence).toBeGreaterThan(0);
  expect(coarse.kl_divergence).toBeGreaterThan(2 * fine.kl_divergence);
});

test('its figures for two models are those of llama-perplexity', extended, async () => {
  const [one, other] = await Promise.all([1, 2].map((seed) => makeCheckpoint(scratch, { seed, dtype: 'F32' })));
  const common = { contextLength: 2048, tokens: 300, folder: scratch, onLine: () => {} };
  const ours = await compareInTransformers({
    ...common,
    program: await ensureCompressor(),
    reference: one,
    quantized: other,
  });
  const [reference, quantized] = await Promise.all([one, other].map((each) => convertFolder(each, UNQUANTIZED)));
  const theirs = await compareModels({ ...common, program: tools.llama_perplexity, reference, quantized });
  expect(ours.tokens).toBe(theirs.tokens);
  expect(ours.kl_divergence / theirs.kl_divergence).toBeCloseTo(1, 3);
  expect(ours.top_token_agreement).toBeCloseTo(theirs.top_token_agreement, 2);
});

test('an artifact whose predictions are NaN is broken', extended, async () => {
  const reference = await makeCheckpoint(scratch);
  const quantized = `${reference}-broken`;
  cpSync(reference, quantized, { recursive: true });
  const path = join(quantized, 'model.safetensors');
  const file = readFileSync(path);
  writeFileSync(path, file.fill(0xff, file.length - 2));
  const comparison = { reference, quantized, contextLength: 2048, tokens: 128, folder: scratch, onLine: () => {} };
  await expect(compareInTransformers({ ...comparison, program: await ensureCompressor() })).rejects.toThrow(
    BrokenArtifact,
  );
});

test('a model that would not fit in memory is not measured', () => {
  expect(() => refuseIfTooLarge(16e9, 4e9)).toThrow(/17\.5 GB of memory, and the job has 4/);
  expect(() => refuseIfTooLarge(2e9, 4e9)).not.toThrow();
});
