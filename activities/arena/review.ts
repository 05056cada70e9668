import { reviewArena } from '../../application/arena/entrants.js';
import { startRollout } from '../../application/rollout/start.js';
import type { AliasMove } from '../../domain/inference/alias.js';
import { wholly } from '../../domain/inference/targets.js';
import { Refusal } from '../../domain/support/errors.js';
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
    const unproven = action === 'promote' && (await whyNotNow(services, id, champion));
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

async function whyNotNow(
  { records, settings }: Services,
  id: string,
  champion?: AliasMove,
): Promise<string | undefined> {
  const { alias, rollout } = settings.arena.promotion;
  const [open] = await records.rollouts.open({ alias });
  if (open) return `${open.rollout_id} is under way`;
  if (champion?.split) return `${alias} is split between several models`;
  // A rollout gets the evidence that the alias requires.
  return rollout ? undefined : whyUnproven(records, alias, id, champion);
}

/** Each holds only if nothing has changed since it was decided. A submission's own workflow has the last word. */
async function carryOut(services: Services, decision: Decision, champion?: AliasMove): Promise<void> {
  const { records, temporal, settings } = services;
  const { submission_id, phase, action, reason } = decision;
  if (action !== 'promote')
    return void (await temporal.signal(submission_id, action, { actor: ARENA_ACTOR, reason, phase }));
  if (await records.pause.get()) return;
  const { alias, rollout } = settings.arena.promotion;
  if (rollout) {
    const request = { alias, submission_id, incumbent: champion!.submission_id!, reason };
    // Something has changed, and the next review sees what.
    return void (await startRollout(services, request, ARENA_ACTOR).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
    }));
  }
  const move = { name: alias, action: 'set', targets: wholly(submission_id), actor: ARENA_ACTOR } as const;
  await records.aliases.move({ ...move, reason, after: champion?.number });
}
