import { mkdtempSync, readdirSync, readFileSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { createStore } from '../../adapters/store/index.js';
import { partLayoutOf } from '../../domain/artifact/manifest.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { disk, OFFLINE, scratchFolder, startJob } from './harness.js';

const scratch = scratchFolder();
const newFolder = () => mkdtempSync(join(scratch, 'out-'));
const SHARD = 'model-00002-of-00002.safetensors';

function setLastWeight(path: string, tensor: string, bf16: number) {
  const file = readFileSync(path);
  const dataStart = 8 + Number(file.readBigUInt64LE());
  file.writeUInt16LE(bf16, dataStart + JSON.parse(file.toString('utf8', 8, dataStart))[tensor].data_offsets[1] - 2);
  writeFileSync(path, file);
}

async function expectRefusal(job: ReturnType<typeof startJob>, root: string, says: string) {
  expect(await job.ended).toMatchObject({
    code: 1,
    last: { type: 'error', retryable: false, message: expect.stringContaining(says) },
    stderr: '',
  });
  expect(readdirSync(root)).toEqual([]);
}

test.each([
  ['q8_0', 'model.layers.1.mlp.down_proj.weight', 0x7fc0, 'a NaN'],
  ['q4_k_m', 'model.norm.weight', 0xff80, 'an infinite weight'],
  ['bf16', 'lm_head.weight', 0x7f80, 'an infinite weight'],
  ['f16', 'lm_head.weight', 0x4780, 'a weight that is too large for F16. Use the quantization bf16'],
] as const)('at %s, a bad weight in %s fails by name and leaves nothing', async (quantization, tensor, bits, says) => {
  const folder = await makeCheckpoint(scratch, { shards: 2 });
  const root = newFolder();
  setLastWeight(join(folder, SHARD), tensor, bits);
  const job = startJob(await inspectSource(disk(folder), quantization, OFFLINE), root);
  await expectRefusal(job, root, `${folder}: the tensor "${tensor}" in ${SHARD} holds ${says}`);
});

test('a model that is larger than the free space is refused before a byte is written', async () => {
  const root = newFolder();
  const { blocks, bsize } = statfsSync(root);
  const beginning = createStore(root).begin('a'.repeat(32), partLayoutOf(2 * blocks * bsize), 'model.gguf');
  await expect(beginning).rejects.toThrow(/the disk is too full\. \d+ MB more are needed and \d+ MB are free/);
  expect(readdirSync(root)).toEqual([]);
});

test.each(['at the start', 'midway'])('a write that the system refuses %s leaves nothing', async (when) => {
  const root = newFolder();
  const inspection = await inspectSource(disk(await makeCheckpoint(scratch)), 'q8_0', OFFLINE);
  // A file that has its length already meets the limit only when a part is written.
  if (when === 'midway')
    await createStore(root).begin(inspection.artifact, partLayoutOf(inspection.artifact_bytes), 'model.gguf');
  const job = startJob(inspection, root, {}, ['/bin/sh', '-c', 'ulimit -f 16 && exec "$@"', 'sh']);
  await expectRefusal(job, root, `Cannot write to ${root}: the model is larger than a file there may be`);
});
