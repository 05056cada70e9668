import { z } from 'zod';
import { duration, line, numeric, section, size } from '../parsing/fields.js';
import { count } from '../settings/fields.js';

const gpuCount = numeric(z.int().min(0).max(1_000_000));

export const capacitySettings = section({
  gpus: z
    .union([gpuCount, z.record(line(64), gpuCount)], 'must be a number, or one for each gpu_type')
    .optional()
    .describe(
      'How many GPUs may be in use at once, in all or for each `gpu_type`, as in `{A100: 8, L4: 4}`. By default ' +
        'there is no limit.',
    ),
  engines: count
    .optional()
    .describe(
      "How many engines may run at once, counting deployed models' replicas, profilers and judges. By default " +
        'there is no limit.',
    ),
  memory: size
    .optional()
    .describe(
      "The limit on the sum of the engines' estimated memory, or in a cluster of their pods' memory. By default " +
        'it is the memory of the machine and its CUDA GPUs, and a cluster has no limit.',
    ),
  promote_after: duration
    .prefault('10m')
    .describe(
      'Deployments go before measurements in the queue. A measurement that has waited this long ranks as a ' +
        'deployment.',
    ),
}).describe('Runs that would pass these limits wait in a queue: see [Capacity](capacity.md).');
