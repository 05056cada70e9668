import type { NewMove } from '../../adapters/records/inference/aliases.js';
import { whyUnproven } from '../../application/evaluation/requirement.js';
import { rollbackTarget, type AliasMove } from '../../domain/inference/alias.js';
import { whyUnsafe } from '../../domain/safety/minimum.js';
import { findSubmission, present, type Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';

/** Returns once this server sends the alias's requests to its new model. */
export async function moveAlias(context: Context, move: NewMove): Promise<AliasMove> {
  const { name, submission_id: id } = move;
  const refusal = (status: number, code: string, why: string): HttpError =>
    new HttpError(status, code, `${name} cannot lead to ${id}: ${why}.`);
  if (id !== null) {
    const record = await present(context, await findSubmission(context, id));
    const advice = record.status === 'inactive' ? '. Redeploy it first' : '';
    if (record.status !== 'deployed') throw refusal(409, 'not_deployed', `it is ${record.status}${advice}`);
    const unsafe = whyUnsafe(record, context.settings.safety.minimum);
    if (unsafe) throw refusal(422, 'refused', unsafe);
  }
  const last = (await context.records.aliases.history(name)).at(-1);
  // A rollback is never held up.
  const isGated =
    id !== null && move.action === 'set' && (await context.records.aliasRequirements.list({ name })).length > 0;
  const unproven = isGated && (await whyUnproven(context.records, name, id, last));
  if (unproven) throw refusal(422, 'unproven', unproven);
  const moved = await context.records.aliases.move(isGated ? { ...move, after: last?.number ?? 0 } : move);
  if (moved === 'not_deployed') throw refusal(409, moved, 'it is being taken down');
  if (moved === 'overtaken') throw refusal(409, 'not_applicable', 'someone has just moved it. Look at its history');
  await context.gateway.catchUp();
  return moved;
}

export async function rollBackAlias(
  context: Context,
  move: Pick<NewMove, 'name' | 'actor' | 'reason'>,
): Promise<AliasMove> {
  const moves = await historyOf(context, move.name);
  const submission_id = rollbackTarget(moves);
  if (!submission_id) throw new HttpError(409, 'not_applicable', `${move.name} has no earlier model to go back to.`);
  return moveAlias(context, { ...move, action: 'rollback', submission_id, after: moves.at(-1)!.number });
}

export async function historyOf({ records }: Context, name: string): Promise<AliasMove[]> {
  const moves = await records.aliases.history(name);
  if (moves.length > 0) return moves;
  throw new HttpError(404, 'not_found', `There is no alias ${name}. \`slipway alias list\` shows them.`);
}
