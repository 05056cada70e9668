import { z } from 'zod';
import { QUANTIZATIONS } from './quantization.js';
import { sourceRef } from '../checkpoint/source.js';

/** How to ask the Hub, if not with the process's own HF_TOKEN. */
const hubAccess = z.union([z.literal('anonymous'), z.object({ sealed: z.string() })]);
export type HubAccess = z.output<typeof hubAccess>;

const pinned = z.object({ ref: sourceRef, revision: z.string(), stamp: z.string().optional() });

/** Where adapters' bases are kept: a folder's path, or `s3://bucket/prefix`. Sizes are bytes. */
const baseCache = z.object({ location: z.string(), size: z.number(), min_free_disk: z.number() });
export type BaseCache = z.output<typeof baseCache>;

/** What `jobs/convert/main` takes as its one argument, in JSON. Credentials come from its environment. */
export const convertSpec = z.object({
  source: pinned.extend({ base: pinned.optional() }),
  quantization: z.enum(QUANTIZATIONS),
  artifact: z.string(),
  hub_access: hubAccess.optional(),
  base_cache: baseCache.optional(),
  /** The store's URI. */
  store: z.string(),
  /** The path of llama.cpp's `libggml-base`. A job in a cluster finds its image's own. */
  ggml_library: z.string().optional(),
});
export type ConvertSpec = z.output<typeof convertSpec>;

/** What a job prints, one JSON document a line. A job that ends with neither `done` nor `error` was killed. */
export const jobLine = z.discriminatedUnion('type', [
  z.object({ type: z.literal('log'), message: z.string() }),
  z.object({ type: z.literal('progress'), done: z.number(), total: z.number(), unit: z.string() }),
  z.object({ type: z.literal('result'), result: z.unknown() }),
  z.object({ type: z.literal('done') }),
  z.object({
    type: z.literal('error'),
    message: z.string(),
    retryable: z.boolean(),
    retry_after: z.number().optional(),
  }),
]);
export type JobLine = z.infer<typeof jobLine>;

/** In the convert job's refusal of a source to which this version gives another artifact. */
export const INSPECTED_BY_ANOTHER_VERSION = 'was inspected by another version of Slipway';
