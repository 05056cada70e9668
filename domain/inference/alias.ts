import { z } from 'zod';
import { line } from '../parsing/fields.js';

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
  const earlier: string[] = [];
  const lastOther = (than: string | null | undefined): number => earlier.findLastIndex((id) => id !== than);
  for (const { action, previous } of moves) {
    if (action === 'rollback') earlier.splice(lastOther(previous));
    else if (previous !== null) earlier.push(previous);
  }
  return earlier[lastOther(moves.at(-1)?.submission_id)];
}
