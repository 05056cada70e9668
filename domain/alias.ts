import { z } from 'zod';
import { line } from './fields.js';

/** With no underscore, it is never a submission's id. */
export const aliasName = z
  .string()
  .regex(/^[a-z0-9][a-z0-9.-]{0,62}$/, 'must be up to 63 lower-case letters, digits, dots and dashes')
  .refine((name) => name !== 'default', 'cannot be default, which stands for the setting reward_model');

export const aliasChange = z.strictObject({ reason: line(500).optional() });
export const aliasRequest = aliasChange.extend({ submission_id: line(64) });

export const aliasMove = z.object({
  name: z.string(),
  number: z.int(),
  action: z.enum(['set', 'rollback', 'remove']),
  submission_id: z.string().nullable().describe('Where it leads from then on'),
  previous: z.string().nullable(),
  actor: z.string(),
  reason: z.string().nullable(),
  time: z.iso.datetime(),
});
export type AliasMove = z.output<typeof aliasMove>;

/** Each rollback undoes one more move, so a second does not bring back what the first took away. `moves` is oldest first. */
export function rollbackTarget(moves: AliasMove[]): string | undefined {
  const undoable: AliasMove[] = [];
  for (const move of moves) {
    if (move.action === 'rollback') undoable.splice(undoable.findLastIndex(({ previous }) => previous !== null));
    else undoable.push(move);
  }
  return undoable.findLast(({ previous }) => previous !== null)?.previous ?? undefined;
}
