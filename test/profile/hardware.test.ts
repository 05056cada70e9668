import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { describeHardware } from '../../adapters/system/hardware.js';
import { hardware } from '../../domain/profile.js';
import { scratchFolder } from '../convert/harness.js';

const PATH = scratchFolder();
const LISTING = `GPU 0: NVIDIA L40S (UUID: GPU-aa11-0)
GPU 1: NVIDIA L40S (UUID: GPU-bb22-0)
GPU 2: NVIDIA H100 (UUID: GPU-cc33-0)
  MIG 1g.10gb     Device  0: (UUID: MIG-dd44-0)`;
writeFileSync(join(PATH, 'nvidia-smi'), `#!/bin/sh\necho '${LISTING}'\n`, { mode: 0o755 });

it.each([
  [undefined, { 'NVIDIA L40S': 2, 'NVIDIA H100': 1 }],
  ['2,0', { 'NVIDIA L40S': 1, 'NVIDIA H100': 1 }],
  ['GPU-bb22', { 'NVIDIA L40S': 1 }],
  ['MIG-dd44-0', { 'NVIDIA H100 MIG 1g.10gb': 1 }],
  ['0,-1,1', { 'NVIDIA L40S': 1 }],
  ['', {}],
])('counts the GPUs that CUDA_VISIBLE_DEVICES=%s leaves', async (CUDA_VISIBLE_DEVICES, counts) => {
  expect((await describeHardware('cuda', { PATH, CUDA_VISIBLE_DEVICES })).gpu_counts).toEqual(counts);
});

it('counts no GPU that the engine cannot use, and names the chip for Metal', async () => {
  const { processor, gpu_counts } = hardware.parse(await describeHardware('cpu', { PATH }));
  expect(gpu_counts).toEqual({});
  expect((await describeHardware('metal', { PATH })).gpu_counts).toEqual({ [processor]: 1 });
  expect((await describeHardware('cuda', { PATH: join(PATH, 'none') })).gpu_counts).toEqual({});
});
