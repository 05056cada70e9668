import { z } from 'zod';
import type { Inspected } from '../submission/stored.js';
import type { WorkloadRef } from '../workload/spec.js';

/** A model with a service. */
export interface ServedModel extends Pick<
  Inspected,
  | 'engine'
  | 'artifact'
  | 'model'
  | 'formatter'
  | 'generation_params'
  | 'lengths'
  | 'chosen_stops'
  | 'reward_score'
  | 'slots'
> {
  converter?: Inspected['converter'];
  service: WorkloadRef;
  /** Picks among its replies, when `best_of` is above 1. */
  reward?: ServedModel & { id: string };
}

/**
 * What `jobs/load/main` takes as its one argument, in JSON. It measures one level, reports progress in requests, and
 * prints a `ProfileLevel` as its `result` line.
 */
export const loadSpec = z.object({
  /** By the service's name, in a cluster. Without them, the job finds the address and the key in `home`. */
  urls: z.record(z.string(), z.string()).optional(),
  home: z.string(),
  /** The store's URI, for the head of a model that scores. */
  store: z.string(),
  /** Without what the job has no use for, since an argument's length is limited. */
  served: z.custom<ServedModel>((value) => typeof value === 'object' && value !== null),
  concurrency: z.int().min(1),
  samples: z.int().min(1),
  input_tokens: z.int().min(1),
  output_tokens: z.int().min(1),
  /** Seconds. */
  request_timeout: z.number().positive(),
  hourly_price: z.number().optional(),
});
export type LoadSpec = z.output<typeof loadSpec>;
