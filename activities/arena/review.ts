import { reviewArena } from '../../application/arena/entrants.js';
import type { AliasMove } from '../../domain/inference/alias.js';
import type { Decision } from '../../domain/arena/api.js';
import { ARENA_ACTOR } from '../../domain/arena/review.js';
import { info } from '../support/log-lines.js';
import type { Services } from '../support/services.js';
import { whyUnproven } from '../../application/evaluation/requirement.js';

const VERBS = { deactivate: 'deactivate', teardown: 'tear down', promote: 'promote' };

/** Retires and promotes on the evidence. What it may not do, it says once in the model's log. */
export async function reviewModels(services: Services): Promise<{ notes: string[] }> {
  const { records } = services;
  const { decisions, paused, champion, retirement_enabled, promotion_enabled } = await reviewArena(services);
  const notes: string[] = [];
  for (const decision of decisions.filter(({ spared }) => spared === null)) {
    const { submission_id: id, phase, action, reason } = decision;
    const [isEnabled, setting] =
      action === 'promote' ? [promotion_enabled, 'promotion'] : [retirement_enabled, 'retirement'];
    const { alias } = services.settings.arena.promotion;
    const unproven =
      action === 'promote' && (await whyUnproven(records, alias, id, (await records.aliases.history(alias)).at(-1)));
    const hindrance = !isEnabled ? `arena.${setting}.enabled is off` : paused ? 'Slipway is paused' : unproven;
    if (hindrance) {
      const message = `The arena would ${VERBS[action]} it, but ${hindrance}: ${reason}`;
      await records.events.append(id, [info('arena', `${phase}:arena:${action}:${hindrance}`, message)]);
    } else {
      await carryOut(services, decision, champion);
    }
    notes.push(`${hindrance ? 'Would' : 'Asked to'} ${VERBS[action]} ${id}: ${reason}`);
  }
  await records.outcomes.sweep();
  return { notes: notes.slice(0, 100) };
}

/** Each holds only if nothing has changed since it was decided. A submission's own workflow has the last word. */
async function carryOut(
  { records, temporal, settings }: Services,
  decision: Decision,
  champion?: AliasMove,
): Promise<void> {
  const { submission_id, phase, action, reason } = decision;
  if (action !== 'promote')
    return void (await temporal.signal(submission_id, action, { actor: ARENA_ACTOR, reason, phase }));
  const move = { name: settings.arena.promotion.alias, action: 'set', actor: ARENA_ACTOR } as const;
  if (!(await records.pause.get()))
    await records.aliases.move({ ...move, submission_id, reason, after: champion?.number });
}
