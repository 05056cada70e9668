import { z } from 'zod';
import { measurementRecord } from '../measurement/record.js';
import { servedBy } from '../workload/served-by.js';

const seconds = z.number().nullable();

/** One concurrency level. Every figure is of the requests that succeeded, and is null if none did. */
export const profileLevel = z.object({
  batch_size: z.int().describe('Requests in flight'),
  samples: z.int().describe('Requests measured, the failed among them'),
  failures: z.int(),
  errors: z.array(z.string()).describe('Why requests failed'),
  seconds: z.number().describe('How long the level took, with its warm-up'),
  throughput: z.number().describe('Requests that succeeded, each second'),
  latency_mean: seconds,
  latency_p50: seconds,
  latency_p90: seconds,
  latency_p99: seconds,
  time_to_first_token: seconds.describe('The mean. null for a model that scores'),
  time_per_output_token: seconds.describe('The mean of (latency - time to first token) / (output tokens - 1)'),
  tokens_per_second: z.number().describe('Tokens written by all requests together, or read by a model that scores'),
  cost_per_million_tokens: z.number().nullable().describe('Of those tokens. null without profile.hourly_price'),
  generator_lag: seconds.describe("The 99th percentile of the load generator's own event-loop delay"),
});
export type ProfileLevel = z.output<typeof profileLevel>;

export const hardware = z.object({
  processor: z.string().describe('Its model, or in a cluster the hardware class'),
  cores: z.number(),
  memory: z.number().describe('Bytes'),
  gpu_counts: z.record(z.string(), z.int()).describe('By name, those that the engine can use'),
});
export type Hardware = z.output<typeof hardware>;

export const profileRecord = measurementRecord.extend({
  isolated: z.boolean().nullable().describe('Whether it has a service of its own. null until that is decided'),
  hardware: hardware.nullable(),
  served_by: servedBy.nullable().describe('Of all its levels. null before the first, or if that was not recorded'),
  input_tokens: z.int(),
  output_tokens: z.int(),
  latency_budget: z.number(),
  hourly_price: z.number().nullable(),
  cost_per_million_tokens: z.number().nullable().describe('At the throughput within the budget'),
  levels: z.array(profileLevel).describe('In the order in which they were measured'),
});
export type ProfileRecord = z.output<typeof profileRecord>;
