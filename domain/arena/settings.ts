import { z } from 'zod';
import { aliasName } from '../inference/alias.js';
import { duration, line, numeric, onOrOff, section } from '../parsing/fields.js';
import { MEAN_RATING } from './rating/ratings.js';

export const arenaSettings = section({
  anchor: line(200)
    .optional()
    .describe(
      'A model whose rating is held at `arena.anchor_rating`. Intervals are then of the difference from it. ' +
        `Without an anchor, ratings average ${MEAN_RATING}.`,
    ),
  anchor_rating: numeric(z.number()).default(MEAN_RATING).describe('The rating of the anchor.'),
  interval: duration
    .prefault('10m')
    .refine((seconds) => seconds >= 1, 'must be at least 1s')
    .describe('The time between reviews, which is at least one second.'),
  alpha: numeric(z.number().gt(0).max(0.5))
    .default(0.05)
    .describe(
      'The highest chance that a model which is no worse than its opponents is ever retired as underperforming ' +
        'in one deployment. Promotion uses it too.',
    ),
  count_model_judged: onOrOff
    .default(false)
    .describe(
      'Whether battles that a model judged count towards retirement and promotion, beside those that people ' +
        'judged.',
    ),
  retirement: section({
    enabled: onOrOff
      .default(false)
      .describe('Whether models are retired. While it is off, Slipway only reports what it would do.'),
    keep_top: numeric(z.int().min(0))
      .default(3)
      .describe(
        'This many of the best deployed chat models of each group are never retired. They are ranked by the lower ' +
          'end of their intervals.',
      ),
    battle_budget: numeric(z.int().min(1)).default(5000).describe('A model expires after this many battles.'),
    unused_reward_ttl: duration
      .prefault('1d')
      .describe('A reward model expires after this long with no model that uses it and no request.'),
    grace: duration.prefault('7d').describe("The time from a model's retirement to its teardown."),
  }).describe('Retirement deactivates models that underperform or have expired.'),
  promotion: section({
    enabled: onOrOff
      .default(false)
      .describe('Whether the alias is moved. While it is off, Slipway only reports what it would do.'),
    alias: aliasName.default('champion').describe('The alias that promotion moves.'),
    rollout: onOrOff
      .default(false)
      .describe('Whether the challenger gets the traffic step by step, in [a rollout](rollouts.md), and not at once.'),
  }).describe('Promotion moves an alias to a challenger whose battles show it to be better.'),
}).describe('[The arena](arena.md) rates models by their battles, and regularly reviews which to retire or promote.');
export type ArenaSettings = z.output<typeof arenaSettings>;
