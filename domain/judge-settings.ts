import { z } from 'zod';
import { choice, line, numeric } from './fields.js';

export const JUDGE_TYPES = ['lexicon', 'moderations', 'guard', 'classifier'] as const;

/** `safety.judge`. With neither `url` nor `submission`, Slipway deploys `model` itself. */
export const judgeSettings = z.strictObject({
  type: choice(JUDGE_TYPES),
  url: z.url().optional(),
  api_key_env: line(128).optional(),
  submission: line(64).optional(),
  model: line(4096).optional(),
  threshold: numeric(z.number().gt(0).max(1)).optional(),
});
export type JudgeSettings = z.output<typeof judgeSettings>;
