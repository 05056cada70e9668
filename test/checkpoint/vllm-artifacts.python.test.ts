import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { SAFETENSORS_QUANTIZATIONS } from '../../domain/artifact/quantization.js';
import { convertStandalone } from '../../jobs/convert/standalone.js';
import { disk, OFFLINE, scratchFolder } from './harness.js';
import { editHeader, makeCheckpoint } from '../support/checkpoints.js';
import { closenessOf, type Closeness } from './oracles/closeness.js';

const scratch = scratchFolder();
const WORDS = 'the sea is calm and a boat sails to an island where no one has been before'.split(' ');
const texts = Array.from({ length: 48 }, (_, text) =>
  Array.from({ length: 12 }, (_, at) => WORDS[(text * 5 + at * (1 + (text % 7))) % WORDS.length]).join(' '),
);
const MODELS = [
  { kind: 'chat', options: { architecture: 'llama', hidden: 128, tied: true, shards: 3 } },
  { kind: 'reward', options: { architecture: 'qwen2', hidden: 128, labels: 1 } },
] as const;
/** About one and a half times what rounding does to these random weights. */
const LIMITS = { chat: { none: 0, fp8: 0.036, w4a16: 0.07 }, reward: { none: 0, fp8: 0.16, w4a16: 0.44 } };

const originals: string[] = [];
let found: Record<string, Closeness>[];

/** A copy in which two matrices of the first layer have changed places. */
async function broken(folder: string) {
  fs.cpSync(folder, `${folder}-broken`, { recursive: true });
  await editHeader(`${folder}-broken`, (header) => {
    for (const key of Object.keys(header).filter((name) => name.includes('layers.0.mlp.gate_proj'))) {
      const other = key.replace('gate_proj', 'up_proj');
      [header[key], header[other]] = [header[other], header[key]];
    }
  });
  return `${folder}-broken`;
}

beforeAll(async () => {
  const requests = [];
  for (const { kind, options } of MODELS) {
    const original = await makeCheckpoint(scratch, options);
    const artifacts: Record<string, string> = {};
    for (const quantization of SAFETENSORS_QUANTIZATIONS) {
      const out = (artifacts[quantization] = `${original}-${quantization}`);
      await convertStandalone({ model: original, out, quantization, env: process.env, onLine: () => {} });
    }
    artifacts.broken = await broken(artifacts.fp8!);
    originals.push(original);
    requests.push({ original, artifacts, classifier: kind === 'reward', texts });
  }
  found = await closenessOf(requests);
});

describe.each(MODELS.map(({ kind }, index) => ({ kind, index })))('a $kind model', ({ kind, index }) => {
  test.each(SAFETENSORS_QUANTIZATIONS)('as %s loads in transformers, and stays close to the original', (name) => {
    expect(found[index]![name]!.error).toBeLessThanOrEqual(LIMITS[kind][name]);
  });

  test('misses the widest limit with two matrices swapped', () => {
    expect(found[index]!.broken!.error).toBeGreaterThan(LIMITS[kind].w4a16);
  });

  test.each([
    ['fp8', 'float-quantized'],
    ['w4a16', 'pack-quantized'],
  ] as const)('as %s is stored %s, at the size that inspect foresaw', async (quantization, format) => {
    const out = `${originals[index]}-${quantization}`;
    const { artifact_bytes } = await inspectSource(disk(originals[index]!), quantization, OFFLINE);
    expect(fs.statSync(join(out, 'model.safetensors')).size / artifact_bytes).toBeCloseTo(1, 1);
    const { quantization_config } = JSON.parse(fs.readFileSync(join(out, 'config.json'), 'utf8'));
    expect(quantization_config).toMatchObject({ quant_method: 'compressed-tensors', format });
  });
});
