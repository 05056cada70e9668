/** @module-tag extended */
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Quantization } from '../../domain/artifact/quantization.js';
import { convertStandalone } from '../../jobs/convert/standalone.js';
import { PASSAGES } from '../../jobs/quality/passages.js';
import { scratchFolder } from './harness.js';
import { closenessOf } from './oracles/closeness.js';

const scratch = scratchFolder();
const model = 'HuggingFaceTB/SmolLM2-135M-Instruct';

test(`${model} as fp8 predicts nearly what it did`, async () => {
  const convert = async (source: string, quantization: Quantization) => {
    const out = join(scratch, quantization);
    const { size } = await convertStandalone({ model: source, out, quantization, env: process.env, onLine: () => {} });
    console.log(`${quantization}: ${size} bytes`);
    return out;
  };
  const original = await convert(model, 'none');
  await expect(convert(original, 'w4a16')).rejects.toThrow(/576 columns/);
  const artifacts = { fp8: await convert(original, 'fp8') };
  const [found] = await closenessOf([{ original, artifacts, classifier: false, texts: PASSAGES.slice(0, 4) }]);
  expect(found!.fp8!.kl_divergence).toBeLessThan(0.05);
  expect(found!.fp8!.same_top_token).toBeGreaterThan(0.85);
});
