import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compareModels, figuresIn, layoutOf } from '../../jobs/quality/perplexity.js';
import { scratchFolder } from './harness.js';

const scratch = scratchFolder();

test('bounds the logits that it keeps', () => {
  expect(layoutOf(1e9, 131_072)).toEqual({ context: 512, chunks: 16, scored: 255 });
  expect(layoutOf(1, 2048)).toEqual({ context: 258, chunks: 1, scored: 128 });
});

test('takes no NaN for a figure', () => {
  expect(() => figuresIn('Mean    KLD:       -nan ±       -nan')).toThrow(/no number for the KL divergence/);
});

test.each([
  { silent: 0, runs: 1, cause: 'failed to open the file' },
  { silent: 2, runs: 3, cause: 'failed to open the file' },
  { silent: 99, runs: 5, cause: 'it printed nothing' },
])('runs the program $runs times for a cause that it loses $silent times', async ({ silent, runs, cause }) => {
  const folder = fs.mkdtempSync(join(scratch, 'silent-'));
  const program = join(folder, 'llama-perplexity');
  const script = [
    '#!/bin/sh',
    'echo >> runs',
    `[ $(wc -l < runs) -gt ${silent} ] && echo '0.00.003.232 E failed to open the file' >&2`,
    'exit 1',
  ];
  fs.writeFileSync(program, script.join('\n'), { mode: 0o755 });
  const models = { reference: 'a.gguf', quantized: 'b.gguf', contextLength: 64, tokens: 32 };
  await expect(compareModels({ ...models, program, folder, onLine: () => undefined })).rejects.toThrow(
    `failed on the unquantized model: ${cause}.`,
  );
  expect(fs.readFileSync(join(folder, 'runs'), 'utf8')).toHaveLength(runs);
});

test("goes on without a GPU that has no room, and keeps the driver's compiled kernels outside its folder", async () => {
  const folder = fs.mkdtempSync(join(scratch, 'full-'));
  const program = join(folder, 'llama-perplexity');
  const script = [
    '#!/bin/sh',
    'echo "$CUDA_CACHE_PATH" > cache',
    `[ "\${CUDA_VISIBLE_DEVICES-all}" ] && echo '0.00.403.232 E CUDA error: out of memory' >&2 && exit 134`,
    "echo '[1]9.1,'; echo '1 9.2 ± 0.1 90.0 ± 1.0 %'",
    "echo 'Mean PPL(Q)/PPL(base) : 1.01'; echo 'Mean KLD: 0.02 ± 0.001'; echo 'Same top p: 90.0'",
  ];
  fs.writeFileSync(program, script.join('\n'), { mode: 0o755 });
  const models = { reference: 'a.gguf', quantized: 'b.gguf', contextLength: 64, tokens: 32 };
  const quality = await compareModels({ ...models, program, folder, onLine: () => undefined });
  expect(quality.kl_divergence).toBe(0.02);
  const cache = fs.readFileSync(join(folder, 'cache'), 'utf8');
  expect(cache).toMatch(/^\//);
  expect(cache).not.toContain(folder);
});
