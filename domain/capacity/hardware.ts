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
  key: line(317).optional().describe('The key of the taint.'),
  operator: choice(['Equal', 'Exists'])
    .optional()
    .describe("Whether the taint's value must equal `value`, or the taint need only exist."),
  value: scalar(63).optional().describe('The value of the taint.'),
  effect: choice(['NoSchedule', 'PreferNoSchedule', 'NoExecute'])
    .optional()
    .describe('The effect of the taint. Without it, every effect is tolerated.'),
  tolerationSeconds: numeric(z.int())
    .optional()
    .describe('For how many seconds a pod stays on a node that gets a `NoExecute` taint.'),
});

/** Which nodes a pod may go to. */
export const nodeChoice = {
  node_selector: z
    .record(line(317), scalar(63))
    .default({})
    .describe("The labels that a node must have, as in a pod's `nodeSelector`."),
  tolerations: z
    .array(toleration)
    .default([])
    .describe("The taints that the pods tolerate, written as in a pod's spec."),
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

/** The estimate is of the engine at rest, and the kernel kills a container that passes its limit. */
export const HEADROOM = 1.25;
/** What CUDA's libraries and a Python engine take of the host's memory. */
const GPU_HOST_BYTES = 8e9;

export const hardwareClass = section({
  engine: choice(ENGINES)
    .default('llama.cpp')
    .describe('The [engine](engines.md) that serves the models of this class.'),
  gpus: numeric(z.int().min(0).max(64)).default(0).describe('The number of GPUs for each replica.'),
  gpu_type: line(64)
    .optional()
    .describe("The name of these GPUs in a record's `gpu_counts`, and of their pool under `capacity.gpus`."),
  gpu_memory: size
    .optional()
    .describe(
      "The memory of each of these GPUs, which decides [a model's context](openai.md#the-context). With " +
        '`runtime: local`, it is by default what the GPUs report.',
    ),
  gpu_resource: line(317).default('nvidia.com/gpu').describe('The resource that Kubernetes counts these GPUs as.'),
  cpu: cores
    .default(2)
    .describe(
      "The cores that each replica requests, which also sets llama.cpp's threads. Only under KServe is it also " +
        'a limit.',
    ),
  memory: size
    .optional()
    .describe(
      `The memory request and limit of each replica. By default it is ${HEADROOM} times the model's estimated ` +
        `need, or with GPUs the size of the weights and ${GPU_HOST_BYTES / 1e9} GB more.`,
    ),
  replicas: replicaCount
    .default(1)
    .describe(
      'How many replicas a model starts with. A profiler always has one, and so does a model with `runtime: ' +
        'local`.',
    ),
  ...nodeChoice,
  runtime_class: line(253).optional().describe('The `runtimeClassName` of the pods.'),
  image: line(512)
    .optional()
    .describe(
      "The image to run in place of the engine's usual one. For llama.cpp on a GPU, give Slipway's image built " +
        'for CUDA.',
    ),
  command: z.array(scalar(4096)).min(1).optional().describe("The command to run in place of the engine's usual one."),
  args: z
    .array(scalar(4096))
    .default([])
    .describe('Further arguments for the engine. They win over those that Slipway gives it.'),
  env: plainVariables('remove it, since an engine is given none')
    .optional()
    .describe(
      "Further environment variables for the engine. They win over Slipway's own. A variable that is named like " +
        'a secret is refused.',
    ),
  slots: numeric(z.int().min(1).max(4096)).optional().describe('This takes the place of `engine.slots` for the class.'),
  latency_limit: duration.optional().describe('This takes the place of `latency_check.limit` for the class.'),
  hourly_price: numeric(z.number().min(0))
    .optional()
    .describe('This takes the place of `profile.hourly_price` for the class.'),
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
