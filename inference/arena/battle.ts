import { randomUUID } from 'node:crypto';
import { unsafeAmong, type ArenaServices } from '../../application/arena/entrants.js';
import { mayAsk, type KeyHolder } from '../../domain/access/keys.js';
import type { Battle } from '../../domain/arena/api.js';
import type { BattleOutcome } from '../../domain/arena/outcomes.js';
import { choosePair } from '../../domain/arena/pairing.js';
import type { Conversation } from '../../domain/inference/chat.js';
import { Refusal } from '../../domain/support/errors.js';
import { chat } from '../chat.js';
import type { Serving } from '../served.js';
import { GatewayError, StillAsleep, type GatewayCode } from '../gateway/errors.js';
import type { Gateway } from '../gateway/gateway.js';
import type { Router } from '../gateway/router.js';
import { spentOn } from '../openai/sampling.js';

type Services = ArenaServices & Serving & { gateway: Gateway; router: Router };

const TRIES = 3;
/** A full queue, or a model that is leaving, is no fault of the model's. */
const FAULTS: GatewayCode[] = ['engine_error', 'model_unavailable', 'timeout'];

/** Has two models answer. If one cannot, another pair takes over, and nothing that is returned names a model. */
export async function holdBattle(
  services: Services,
  conversation: Conversation,
  caller: KeyHolder,
  left: AbortSignal,
): Promise<Battle> {
  const { router, records, standings } = services;
  let ids = await contestants(services, caller);
  const { byName } = await standings.recent(['people']);
  const replies = new Map<string, Promise<string | Error>>();
  const replyOf = (id: string): Promise<string | Error> => {
    if (!replies.has(id)) {
      const asking = router.ask({ name: id, caller, left }, async (served, signal, { spend }) => {
        const reply = await chat(services, served, conversation, { signal });
        spend(spentOn([reply.candidates]));
        return reply;
      });
      replies.set(
        id,
        asking.then(
          ({ text }) => text.trim(),
          (error: Error) => error,
        ),
      );
    }
    return replies.get(id)!;
  };

  let isBusy = false;
  for (let tries = 0; tries < TRIES && ids.length >= 2; tries++) {
    const [model_a, model_b] = choosePair(ids, (id) => byName.get(id));
    const [reply_a, reply_b] = await Promise.all([replyOf(model_a), replyOf(model_b)]);
    if (typeof reply_a === 'string' && typeof reply_b === 'string') {
      const battle_id = randomUUID();
      await records.battles.open({ battle_id, model_a, model_b, asker: caller.developer_uid });
      return { battle_id, reply_a, reply_b };
    }
    const errors: BattleOutcome[] = [];
    for (const [id, error, outcome] of [
      [model_a, reply_a, 'error_a'],
      [model_b, reply_b, 'error_b'],
    ] as const) {
      if (typeof error === 'string') continue;
      if (left.aborted || !(error instanceof GatewayError || error instanceof Refusal)) throw error;
      const isFault = error instanceof Refusal || (FAULTS.includes(error.code) && !(error instanceof StillAsleep));
      if (isFault) errors.push({ model_a, model_b, outcome });
      isBusy ||= error instanceof GatewayError && error.code === 'queue_full';
      ids = ids.filter((other) => other !== id);
    }
    await records.battles.noteErrors(errors);
  }
  if (isBusy) throw new GatewayError('queue_full', 'The models are too busy for a battle. Try again shortly.');
  throw new GatewayError('model_unavailable', 'No two models answered. The leaderboard counts the errors of each.');
}

async function contestants(services: Services, caller: KeyHolder): Promise<string[]> {
  const models = [...(await services.gateway.models()).values()];
  const deployed = models.filter(({ id, canFight }) => canFight && mayAsk(caller, id)).map(({ id }) => id);
  const unsafe = await unsafeAmong(services, deployed);
  const ids = deployed.filter((id) => !unsafe.has(id));
  if (ids.length >= 2) return ids;
  const more = unsafe.size > 0 ? `, besides ${unsafe.size} that did not pass safety.minimum` : '';
  throw new GatewayError('not_deployed', `A battle needs two deployed chat models. There are ${ids.length}${more}.`);
}
