import { z } from 'zod';
import { quality, type Quality } from './quality.js';
import type { SettingsFile } from './settings.js';

const passed = z.boolean().nullable().describe('null if it could not be checked');

export const tokenizerCheck = z.object({
  passed,
  reason: z.string(),
  texts: z.int().describe('How many were compared'),
  differences: z
    .array(z.object({ text: z.string(), checkpoint: z.array(z.int()), engine: z.array(z.int()) }))
    .describe('The first five'),
});
export type TokenizerCheck = z.output<typeof tokenizerCheck>;

export const qualityCheck = quality.extend({
  passed: z.boolean(),
  reason: z.string(),
  max_kl_divergence: z.number(),
  min_top_token_agreement: z.number(),
});
export type QualityCheck = z.output<typeof qualityCheck>;

export interface Verification {
  tokenizer_check: TokenizerCheck;
  quality_check?: QualityCheck;
  /** Why there is no quality check, although it was asked for. */
  quality_skipped?: string;
}

export function judgeQuality(measured: Quality, gate: SettingsFile['quality_check']): QualityCheck {
  const { max_kl_divergence, min_top_token_agreement } = gate;
  const percent = (share: number): string => `${Number((100 * share).toFixed(1))}%`;
  const close = measured.kl_divergence <= max_kl_divergence;
  const agreeing = measured.top_token_agreement >= min_top_token_agreement;
  const reason =
    `Against ${measured.reference}, the KL divergence is ${Number(measured.kl_divergence.toPrecision(3))}, ` +
    `${close ? 'within' : 'over'} the limit of ${max_kl_divergence} (quality_check.max_kl_divergence), and the top ` +
    `token agrees at ${percent(measured.top_token_agreement)} of positions, ${agreeing ? 'meeting' : 'under'} the ` +
    `minimum of ${percent(min_top_token_agreement)} (quality_check.min_top_token_agreement)`;
  return { ...measured, passed: close && agreeing, reason, max_kl_divergence, min_top_token_agreement };
}
