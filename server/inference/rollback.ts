import { setTimeout as sleep } from 'node:timers/promises';
import type { NewMove } from '../../adapters/records/inference/aliases.js';
import { steer } from '../../application/rollout/steer.js';
import type { Rollback, Target } from '../../domain/inference/alias.js';
import { rollbackTargets } from '../../domain/inference/targets.js';
import { whyUnsafe } from '../../domain/safety/minimum.js';
import { isOpen } from '../../domain/submission/status.js';
import { GatewayError } from '../../inference/gateway/errors.js';
import { present, type Context } from '../support/context.js';
import { HttpError, temporalDidNot } from '../support/errors.js';
import { historyOf, moveAlias, STAYS } from './aliasing.js';

type Change = Pick<NewMove, 'name' | 'actor' | 'reason' | 'after'>;

const POLL_MS = 50;

/**
 * Ends the alias's rollout, or else undoes its last move. An earlier model that has been deactivated is brought back,
 * and one that can never serve again is passed over.
 */
export async function rollBackAlias(context: Context, change: Change): Promise<Rollback> {
  const { records, gateway } = context;
  const { name, actor, reason } = change;
  const moves = await historyOf(context, name);
  const last = moves.at(-1)!;
  if ((change.after ?? last.number) !== last.number)
    throw new HttpError(409, 'changed', `Someone has just moved ${name}. Look at its history.`);

  const [rollout] = await records.rollouts.open({ alias: name });
  if (rollout) {
    if (change.after !== undefined)
      throw new HttpError(409, 'changed', `A rollout to ${name} has begun. Look at it, and abort it if need be.`);
    const { rollout_id, incumbent } = rollout;
    const lost = await bringBack(context, incumbent, change);
    // If it was promoted just now, that is the move to undo.
    if (await steer(records, { rollout_id, signal: 'abort', actor, reason: reason ?? undefined }))
      return rollBackAlias(context, change);
    await gateway.catchUp();
    return lost ? rollBackAlias(context, change) : { ...last, aborted: rollout_id, passed_over: [] };
  }

  const passed_over: string[] = [];
  for (const targets of rollbackTargets(moves)) {
    const why = await whyCannotReturn(context, targets, change);
    if (why) {
      passed_over.push(why);
      continue;
    }
    const moved = await moveAlias(context, { ...change, action: 'rollback', targets, after: last.number });
    return { ...moved, aborted: null, passed_over };
  }
  const more = passed_over.map((why) => ` ${why}.`).join('');
  throw new HttpError(409, 'not_applicable', `${name} has no earlier model to go back to.${more}`);
}

async function whyCannotReturn(context: Context, targets: Target[], change: Change): Promise<string | undefined> {
  for (const { submission_id } of targets) {
    const why = await bringBack(context, submission_id, change);
    if (why) return why;
  }
  return undefined;
}

/** It comes back asleep, with the checks that it passed before. Returns why it cannot, if so. */
async function bringBack(context: Context, id: string, change: Change): Promise<string | undefined> {
  const { records, temporal, settings } = context;
  const deadline = Date.now() + settings.gateway.request_timeout * 1000;
  for (let askedIn = -1; Date.now() < deadline; await sleep(POLL_MS)) {
    const submission = await records.submissions.get(id);
    if (!submission) return `${id} has been deleted`;
    const { status, phase, gate, artifact_uri } = submission;
    if (!isOpen(status)) return `${id} is ${status === 'torndown' ? 'torn down' : status}`;
    if (status === 'pending' || askedIn === phase || (await records.sleepers.standingOf(id))?.fenced) continue;
    const unsafe = whyUnsafe(await present(context, submission), settings.safety.minimum);
    if (unsafe) return `${id} may not serve: ${unsafe}`;
    if (status === 'deployed') {
      // One that finds no room gets it once the alias has moved.
      await context.gateway.wake(id, STAYS).catch((error: unknown) => {
        if (!(error instanceof GatewayError)) throw error;
      });
      const after = (await records.submissions.get(id))!;
      if (after.phase === phase && !(await records.sleepers.standingOf(id))?.fenced) return undefined;
      return `${id} could not start. Its log says why`;
    }
    if (artifact_uri === null) return `${id} has no artifact. Redeploy it`;

    const lacksReward = gate.reward_model && (await bringBack(context, gate.reward_model, change));
    if (lacksReward) return `${id} needs its reward model, and ${lacksReward}`;
    await temporal
      .signal(id, 'redeploy', {
        actor: change.actor,
        reason: `the rollback of ${change.name}`,
        asleep: true,
      })
      .catch(temporalDidNot(`take the signal that brings ${id} back`));
    askedIn = phase;
  }
  throw new HttpError(
    504,
    'timeout',
    `${id} did not come back in time. \`slipway doctor\` shows whether a worker is up.`,
  );
}
