import type { NewMove } from '../../adapters/records/inference/aliases.js';
import { whyUnproven } from '../../application/evaluation/requirement.js';
import type { AliasMove } from '../../domain/inference/alias.js';
import { targetsOf, targetsText, whyCannotShare } from '../../domain/inference/targets.js';
import { whyUnsafe } from '../../domain/safety/minimum.js';
import { messageOf } from '../../domain/support/errors.js';
import { NoRoomToWake } from '../../inference/gateway/errors.js';
import { findSubmission, presentAll, type Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';

/** A move goes on if its caller leaves. */
export const STAYS: AbortSignal = new AbortController().signal;

/** Returns once this server sends the alias's requests to its new models. */
export async function moveAlias(context: Context, move: NewMove): Promise<AliasMove> {
  const { records, gateway, settings } = context;
  const { name, targets } = move;
  const refusal = (status: number, code: string, why: string): HttpError =>
    new HttpError(
      status,
      code,
      `${name} cannot ${targets.length > 0 ? `lead to ${targetsText(targets)}` : 'be removed'}: ${why}.`,
    );
  const last = await records.aliases.last(name);
  const ids = targets.map(({ submission_id }) => submission_id);
  const models = await presentAll(context, await Promise.all(ids.map((id) => findSubmission(context, id))));
  for (const record of models) {
    const { submission_id: id, status } = record;
    const about = models.length > 1 ? `as for ${id}, ` : '';
    const advice = status === 'inactive' ? '. Redeploy it first' : '';
    if (status !== 'deployed') throw refusal(409, 'not_deployed', `${about}it is ${status}${advice}`);
    const unsafe = whyUnsafe(record, settings.safety.minimum);
    if (unsafe) throw refusal(422, 'refused', about + unsafe);
    // A rollback is never held up.
    const unproven = move.action === 'set' && (await whyUnproven(records, name, id, last));
    if (unproven) throw refusal(422, 'unproven', about + unproven);
  }
  const unlike = models.length > 1 && whyCannotShare(models.map(({ submission_id: id, kind }) => ({ id, kind })));
  if (unlike) throw refusal(422, 'refused', unlike);

  async function record(change: NewMove): Promise<AliasMove> {
    const moved = await records.aliases.move(change);
    if (moved === 'not_deployed') throw refusal(409, moved, 'it is being taken down');
    if (moved === 'overtaken')
      throw refusal(
        409,
        move.after === undefined ? 'not_applicable' : 'changed',
        'someone has just moved it. Look at its history',
      );
    if (moved === 'rolling_out')
      throw refusal(
        409,
        'not_applicable',
        `a rollout is under way. Wait for it, or run \`slipway rollouts abort ${name}\``,
      );
    await gateway.catchUp();
    return moved;
  }
  const wakeAll = async (): Promise<void> => {
    for (const { submission_id, sleep } of models) if (sleep) await gateway.wake(submission_id, STAYS);
  };
  const isGated = move.action === 'set' && (await records.aliasRequirements.list({ name })).length > 0;
  const decided = { ...move, after: move.after ?? (isGated ? (last?.number ?? 0) : undefined) };
  if (settings.sleep.aliases.includes(name) && move.action === 'set') return record(decided);
  try {
    await wakeAll();
  } catch (error) {
    if (!(error instanceof NoRoomToWake) || !last?.submission_id || !settings.sleep.when_short) throw error;
    // The model that the alias leaves may then give way.
    const moved = await record(decided);
    await wakeAll().catch(async (again: unknown) => {
      const back = { action: move.action === 'set' ? 'rollback' : 'set', actor: 'slipway' } as const;
      await record({ name, ...back, targets: targetsOf(last), reason: messageOf(again), after: moved.number });
      throw again;
    });
    return moved;
  }
  return record(decided);
}

export async function historyOf({ records }: Context, name: string): Promise<AliasMove[]> {
  const moves = await records.aliases.history(name);
  if (moves.length > 0) return moves;
  throw new HttpError(404, 'not_found', `There is no alias ${name}. \`slipway alias list\` shows them.`);
}
