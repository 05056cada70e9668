import { z } from 'zod';
import { duration, numeric, onOrOff, section } from '../parsing/fields.js';
import { concurrency, count } from '../settings/fields.js';

export const profileSettings = section({
  enabled: onOrOff
    .default(true)
    .describe('Whether each deployment starts a profile. `slipway profile` works either way.'),
  isolated: onOrOff
    .default(true)
    .describe(
      'Whether the profile starts a copy of the model for itself. Otherwise it measures the copy that serves ' +
        'users.',
    ),
  samples: count
    .default(8)
    .describe("The number of requests at each level. It is raised to four times the level's concurrency."),
  latency_budget: duration
    .prefault('3.7s')
    .describe('The profile searches for the concurrency at which the mean latency reaches this time.'),
  max_concurrency: concurrency.default(4).describe('The highest level. Raise `engine.slots` with it.'),
  levels: z.array(concurrency).min(1).max(100).optional().describe('The levels to measure, in place of the search.'),
  input_tokens: count
    .default(256)
    .describe("The length of each prompt in tokens. It is cut to the submission's `max_input_tokens`."),
  output_tokens: count
    .optional()
    .describe("The length of each reply in tokens. The submission's `max_output_tokens` is the default and the limit."),
  request_timeout: duration.prefault('10m').describe('A request that takes longer has failed.'),
  hourly_price: numeric(z.number().min(0))
    .optional()
    .describe(
      'What the hardware costs for an hour, in any currency. With it, the profile gives ' +
        '`cost_per_million_tokens`.',
    ),
}).describe(
  '[The profile](profile.md) measures throughput and latency at rising levels of concurrency. It keeps the ' +
    "worker's settings as they were when it began.",
);
