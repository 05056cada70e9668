import { z } from 'zod';
import { choice, duration, numeric, section } from '../parsing/fields.js';
import { count } from '../settings/fields.js';
import { LATENCY_RULES } from './rounds.js';

const CONFIDENCE_HELP = 'must be above 50% and below 100%, such as 0.95 or 95%';

/** As a share. A bare 95 can only mean a percentage. */
const confidence = z.union([z.number(), z.string()], CONFIDENCE_HELP).transform((value, context): number => {
  const [, amount, percent] = /^(\d+(?:\.\d*)?|\.\d+) ?(%?)$/.exec(String(value).trim()) ?? [];
  const result = Number(percent || Number(amount) > 1 ? `${amount}e-2` : amount);
  if (result > 0.5 && result < 1) return result;
  context.addIssue({ code: 'custom', message: `${CONFIDENCE_HELP}; got ${JSON.stringify(value).slice(0, 60)}` });
  return z.NEVER;
});

export const latencyCheckSettings = section({
  rule: choice(LATENCY_RULES)
    .default('evidence')
    .describe(
      'How the verdict is reached. `evidence` pools the requests until they show that the percentile is within ' +
        'or over the limit. `best_round` passes a model as soon as one round is within the limit.',
    ),
  requests: count.default(5).describe('The number of requests in a round.'),
  percentile: numeric(z.number().gt(0).max(100))
    .default(70)
    .describe('The percentile of the latencies that is held to the limit.'),
  limit: duration
    .prefault('60s')
    .describe(
      'The most that this percentile may be. The local default is generous, so that a model on a laptop passes.',
    ),
  rounds: numeric(z.int().min(1).max(100))
    .default(3)
    .describe(
      'The check fails once this many rounds after the warm-up have had a failed request. Under `best_round`, ' +
        'it is the most rounds that are tried.',
    ),
  confidence: confidence
    .default(0.95)
    .describe(
      'How surely the percentile must be shown to be within or over the limit for an early verdict. Write a ' +
        'share or a percentage, above 50% and below 100%. `best_round` does not use it.',
    ),
  max_requests: numeric(z.int().min(1).max(10_000))
    .default(100)
    .describe('After this many requests, the percentile of them all decides.'),
  request_timeout: duration.prefault('3m').describe('A request that takes longer has failed.'),
  input_tokens: count
    .optional()
    .describe("The exact length of each prompt in tokens, in place of the submission's limit."),
  output_tokens: count
    .optional()
    .describe("The exact length of each reply in tokens, in place of the submission's limit."),
}).describe('A model must pass [the latency check](latency.md) before it is deployed.');
