import { z } from 'zod';
import { line, numeric } from '../parsing/fields.js';

/** With no underscore, it is never a submission's id. */
export const aliasName = z
  .string()
  .regex(/^[a-z0-9][a-z0-9.-]{0,62}$/, 'must be up to 63 lower-case letters, digits, dots and dashes')
  .refine((name) => name !== 'default', 'cannot be default, which stands for the setting reward_model');

const MOST_TARGETS = 10;

export const target = z.object({
  submission_id: z.string(),
  weight: z.number().describe('A percentage of the traffic'),
});
export type Target = z.output<typeof target>;

const split = z
  .array(z.strictObject({ submission_id: line(64), weight: numeric(z.number().min(0).max(1e9)) }))
  .max(MOST_TARGETS)
  .refine((given) => new Set(given.map((each) => each.submission_id)).size === given.length, 'names a model twice')
  .refine((given) => given.some(({ weight }) => weight > 0), 'needs a weight above 0');

export const aliasChange = z.strictObject({
  reason: line(500).optional(),
  after: z
    .int()
    .min(0)
    .optional()
    .describe("It is refused unless this is the number of the alias's last move, or 0 for none"),
});
export const aliasRequest = aliasChange
  .extend({ submission_id: line(64).optional(), split: split.optional().describe('Weights count in proportion') })
  .refine((given) => !given.submission_id !== !given.split, 'needs either submission_id or split');

export const aliasMove = z.object({
  name: z.string(),
  number: z.int(),
  action: z.enum(['set', 'rollback', 'remove']),
  submission_id: z.string().nullable().describe('Where it leads from then on; of a split, the largest share'),
  split: z.array(target).nullable().describe('Largest first. null unless it leads to several'),
  previous: z.string().nullable(),
  actor: z.string(),
  reason: z.string().nullable(),
  time: z.iso.datetime(),
});
export type AliasMove = z.output<typeof aliasMove>;

export const rollback = aliasMove.extend({
  aborted: z.string().nullable().describe('The rollout that it ended, in which case the alias has not moved'),
  passed_over: z.array(z.string()).describe('Why it could not go to each model that was nearer'),
});
export type Rollback = z.output<typeof rollback>;
