import { z } from 'zod';
import { convertSpec } from '../artifact/convert-job.js';

/** What `jobs/quality/main` takes. It leaves a `Quality` beside the artifact, under `qualityFile(tokens)`. */
export const qualitySpec = convertSpec.extend({
  /** About how many tokens to compare. */
  tokens: z.int().positive(),
});
export type QualitySpec = z.output<typeof qualitySpec>;

/** How far a quantized model's next-token distribution is from the unquantized one's. */
export const quality = z.object({
  kl_divergence: z.number().describe('The mean, in nats'),
  kl_divergence_error: z.number(),
  top_token_agreement: z.number().describe('The share of positions with the same likeliest token, from 0 to 1'),
  perplexity_ratio: z.number(),
  tokens: z.int().describe('How many positions were compared'),
  reference: z.string().describe('The format of the unquantized model, such as bf16'),
});
export type Quality = z.output<typeof quality>;

export function qualityFile(tokens: number): string {
  return `quality-${tokens}.json`;
}

/** What the job prints as its result when the artifact is too broken to have figures. */
export const brokenArtifact = z.object({ broken: z.string() });
