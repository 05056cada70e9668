import { z } from 'zod';
import type { Amounts } from './queue.js';
import { ENGINES } from '../workload/engines.js';
import { InvalidInput } from '../support/errors.js';
import { choice, duration, line, numeric, scalar, section, size } from '../parsing/fields.js';
import type { MemoryNeed } from './memory-need.js';
import { MAX_REPLICAS } from '../submission/signals.js';

export const replicaCount = numeric(z.int().min(1).max(MAX_REPLICAS));
export const cores = numeric(z.number().min(0.01).max(1024));

const toleration = z.strictObject({
  key: line(317).optional(),
  operator: choice(['Equal', 'Exists']).optional(),
  value: scalar(63).optional(),
  effect: choice(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
  tolerationSeconds: numeric(z.int()).optional(),
});

/** Which nodes a pod may go to. Tolerations are written as in a pod's spec. */
export const nodeChoice = {
  node_selector: z.record(line(317), scalar(63)).default({}),
  tolerations: z.array(toleration).default([]),
};

/** A manifest is kept with the record, which every key can read. */
export function plainVariables(advice: string): z.ZodRecord<z.ZodString, ReturnType<typeof scalar>> {
  const name = z
    .string()
    .max(253)
    .regex(/^[A-Za-z_]\w*$/, 'must be the name of an environment variable')
    .refine((name) => !/(SECRET|PASSWORD|TOKEN$|_KEY$)/i.test(name), `is a secret: ${advice}`);
  return z.record(name, scalar(4096));
}

export const hardwareClass = section({
  engine: choice(ENGINES).default('llama.cpp'),
  gpus: numeric(z.int().min(0).max(64)).default(0),
  gpu_type: line(64).optional(),
  gpu_resource: line(317).default('nvidia.com/gpu'),
  cpu: cores.default(2),
  memory: size.optional(),
  replicas: replicaCount.default(1),
  ...nodeChoice,
  runtime_class: line(253).optional(),
  image: line(512).optional(),
  command: z.array(scalar(4096)).min(1).optional(),
  args: z.array(scalar(4096)).default([]),
  env: plainVariables('remove it, since an engine is given none').optional(),
  slots: numeric(z.int().min(1).max(4096)).optional(),
  latency_limit: duration.optional(),
  hourly_price: numeric(z.number().min(0)).optional(),
});

export type HardwareClass = z.output<typeof hardwareClass> & { name: string };
type Classes = Record<string, z.output<typeof hardwareClass>>;

/** The class that a submission names, else the default. Settings with no class have one, named `default`. */
export function hardwareOf(
  { hardware, default_hardware }: { hardware: Classes; default_hardware?: string },
  wanted?: string,
): HardwareClass {
  const classes = Object.keys(hardware).length > 0 ? hardware : { default: hardwareClass.parse({}) };
  const names = Object.keys(classes);
  const asked = (wanted ?? default_hardware ?? names[0]!).toLowerCase();
  const name = names.find((each) => each.toLowerCase() === asked);
  if (name !== undefined) return { name, ...classes[name]! };
  const message = `cannot be ${JSON.stringify(wanted)}. The operator's classes are: ${names.join(', ')}.`;
  throw new InvalidInput('The request', [{ key: 'hardware', message }]);
}

/** The estimate is of the engine at rest, and the kernel kills a container that passes its limit. */
const HEADROOM = 1.25;
/** What CUDA's libraries and a Python engine take of the host's memory. */
const GPU_HOST_BYTES = 8e9;

/** Bytes for one replica's container. */
export function containerMemory({ memory, gpus }: HardwareClass, need: MemoryNeed): number {
  return memory ?? Math.ceil(gpus > 0 ? need.weights + GPU_HOST_BYTES : need.total * HEADROOM);
}

/** `capacity.gpus` as limits: one pool, or one for each type. */
export function gpuLimits(gpus: number | Record<string, number> | undefined): Amounts {
  if (typeof gpus === 'number') return { gpus };
  return Object.fromEntries(Object.entries(gpus ?? {}).map(([type, count]) => [`gpus.${type}`, count]));
}

/** What some replicas take of the capacity. `memory` is one replica's. */
export function needsOf({ gpus, gpu_type }: HardwareClass, memory: number, replicas: number, limits: Amounts): Amounts {
  const pool = `gpus.${gpu_type}` in limits ? `gpus.${gpu_type}` : 'gpus';
  return { ...(gpus > 0 && { [pool]: gpus * replicas }), engines: replicas, memory: memory * replicas };
}
