import { z } from 'zod';
import type { PinnedSource } from './inspection.js';
import type { Quantization } from './quantization.js';

/** What `jobs/convert/main` takes as its one argument, in JSON. Credentials come from its environment. */
export interface ConvertSpec {
  source: PinnedSource;
  quantization: Quantization;
  artifact: string;
  /** The store's URI. */
  store: string;
  /** The path of llama.cpp's `libggml-base`. */
  ggml_library: string;
}

/** What a job prints, one JSON document a line. A job that ends with neither `done` nor `error` was killed. */
export const jobLine = z.discriminatedUnion('type', [
  z.object({ type: z.literal('log'), message: z.string() }),
  z.object({ type: z.literal('progress'), done: z.number(), total: z.number(), unit: z.string() }),
  z.object({ type: z.literal('done') }),
  z.object({
    type: z.literal('error'),
    message: z.string(),
    retryable: z.boolean(),
    retry_after: z.number().optional(),
  }),
]);
export type JobLine = z.infer<typeof jobLine>;
