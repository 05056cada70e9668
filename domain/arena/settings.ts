import { z } from 'zod';
import { aliasName } from '../inference/alias.js';
import { duration, line, numeric, onOrOff, section } from '../parsing/fields.js';
import { MEAN_RATING } from './rating/ratings.js';

/** docs/arena.md explains each key. */
export const arenaSettings = section({
  anchor: line(200).optional(),
  anchor_rating: numeric(z.number()).default(MEAN_RATING),
  interval: duration.prefault('10m').refine((seconds) => seconds >= 1, 'must be at least 1s'),
  alpha: numeric(z.number().gt(0).max(0.5)).default(0.05),
  count_model_judged: onOrOff.default(false),
  retirement: section({
    enabled: onOrOff.default(false),
    keep_top: numeric(z.int().min(0)).default(3),
    battle_budget: numeric(z.int().min(1)).default(5000),
    unused_reward_ttl: duration.prefault('1d'),
    grace: duration.prefault('7d'),
  }),
  promotion: section({ enabled: onOrOff.default(false), alias: aliasName.default('champion') }),
});
export type ArenaSettings = z.output<typeof arenaSettings>;
