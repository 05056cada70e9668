import pLimit, { type LimitFunction } from 'p-limit';
import { EngineError } from '../../adapters/engine/engine.js';
import type { Fought } from '../../adapters/records/arena/battle-runs.js';
import { loadConversations } from '../../adapters/safety/conversations.js';
import type { BattleRun } from '../../domain/arena/api.js';
import { choosePair } from '../../domain/arena/pairing.js';
import type { Conversation } from '../../domain/inference/chat.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import { isInternal } from '../../domain/submission/gate.js';
import { chat } from '../../inference/chat.js';
import type { ServedModel } from '../../inference/served.js';
import { judgePair } from '../../inference/arena/judge-pair.js';
import type { Attempt } from '../support/attempt.js';
import { sharesProcessor } from '../capacity/claims.js';
import { rewardModelOf } from '../inference/reward.js';
import { untilServing } from '../workload/service.js';
import type { Services } from '../support/services.js';

export type RunRef = Pick<BattleRun, 'run_id'>;

const MAX_SKIPS_IN_A_ROW = 10;
/** A prime, so that a short run takes conversations from all over the set and a long one takes each. */
const STRIDE = 1_000_003;

/** Fights and judges each battle of the run that is not over yet, and saves it. */
export async function fightBattles(services: Services, { run_id }: RunRef, attempt: Attempt): Promise<object> {
  const { records, settings } = services;
  let run = (await records.battleRuns.list({ run_id }))[0]!;
  const { conversations } = await loadConversations(settings.safety.conversations);
  const fought = await records.battleRuns.fought(run_id);
  const queue = Array.from({ length: run.battles }, (_, number) => number).filter((number) => !fought.has(number));
  const offset = Date.parse(run.started_at);
  const faults: unknown[] = [];
  const alone = pLimit(1);
  const isHopeless = (): boolean => run.judged === 0 && run.skipped >= Math.min(MAX_SKIPS_IN_A_ROW, run.battles);

  const work = async (): Promise<void> => {
    for (let number; faults.length === 0 && !isHopeless() && (number = queue.shift()) !== undefined;) {
      const { conversation } = conversations[(offset + number * STRIDE) % conversations.length]!;
      run = await records.battleRuns.save(run_id, number, await fight(services, run, conversation, alone, attempt));
      Object.assign(attempt.details, { faults: 0, fault_seconds: 0 });
    }
  };
  await Promise.all(
    Array.from({ length: settings.safety.concurrency }, () => work().catch((error) => faults.push(error))),
  );
  if (faults.length > 0) throw faults[0];
  if (isHopeless()) throw new Refusal(`No battle could be judged. ${run.reason}`);
  return {};
}

export function endBattleRun(
  { records }: Services,
  end: RunRef & Pick<BattleRun, 'status'> & { reason?: string },
): Promise<void> {
  return records.battleRuns.end(end.run_id, end.status, end.reason);
}

async function fight(
  services: Services,
  run: BattleRun,
  conversation: Conversation,
  alone: LimitFunction,
  attempt: Attempt,
): Promise<Fought> {
  const { records, standings, settings } = services;
  // A latency check or a profile must have the machine to itself.
  while (sharesProcessor(services) && (await records.claims.all()).some(({ processor }) => processor === 'alone')) {
    await attempt.sleep(250);
  }
  const deployed = await records.submissions.list({ status: ['deployed'], limit: 10_000 });
  const judge = deployed.find(({ id }) => id === run.judge);
  if (!judge) throw new Refusal(`The judge ${run.judge} is not deployed any more.`);
  const players = deployed.filter(
    ({ id, inspected, gate }) =>
      id !== run.judge && !inspected?.model.scoring && !isInternal(gate) && (run.models?.includes(id) ?? true),
  );
  if (players.length < 2) throw new Refusal('Fewer than two of its chat models are deployed.');
  const healthy = players.filter(({ health }) => health === 'healthy');
  if (healthy.length < 2) throw new Outage('Fewer than two of its chat models are healthy');
  const { byName } = await standings.recent(['model']);
  const [model_a, model_b] = choosePair(
    healthy.map(({ id }) => id),
    (id) => byName.get(id),
  );

  const { request_timeout } = settings.gateway;
  const ask = async (id: string): Promise<string | { error: string }> => {
    let woke: string | null | undefined;
    try {
      await records.submissions.touch(id);
      const served = await servedNow(
        services,
        players.find((each) => each.id === id)!,
        attempt,
      );
      woke = (await records.sleepers.standingOf(id))?.sleep_changed_at;
      const reply = await attempt.within(request_timeout, (signal) => chat(services, served, conversation, { signal }));
      return reply?.text.trim() ?? { error: `${id} did not answer within ${request_timeout} s` };
    } catch (error) {
      if (!(error instanceof EngineError || error instanceof Refusal || error instanceof Outage)) throw error;
      const now = await records.sleepers.standingOf(id);
      // Giving way to another model is no error of its own.
      if (now?.sleep || (woke !== undefined && woke !== now?.sleep_changed_at))
        throw new Outage(`${id} is asleep: ${error.message}`);
      return { error: `${id}: ${error.message}` };
    }
  };
  // Where not all of them fit, replies side by side would put each other's models to sleep.
  const replyOf = players.some(({ sleep }) => sleep) ? (id: string) => alone(ask, id) : ask;
  const [a, b] = await Promise.all([replyOf(model_a), replyOf(model_b)]);
  if (typeof a !== 'string' || typeof b !== 'string') {
    const failed = (
      [
        [a, 'error_a'],
        [b, 'error_b'],
      ] as const
    ).flatMap(([reply, outcome]) => (typeof reply === 'string' ? [] : { ...reply, outcome }));
    return { model_a, model_b, outcomes: failed.map(({ outcome }) => outcome), skipped: failed[0]!.error };
  }

  const served = await servedNow(services, judge, attempt);
  const verdict = await attempt
    .within(request_timeout, (signal) => judgePair(services, served, conversation, [a, b], signal))
    .catch((error: unknown) => {
      if (error instanceof EngineError && !error.unavailable) return { skipped: `The judge failed: ${error.message}` };
      throw error instanceof EngineError ? new Outage(`The judge cannot answer: ${error.message}`) : error;
    });
  if (!verdict) throw new Outage(`The judge did not answer within ${request_timeout} s`);
  return { model_a, model_b, ...('winner' in verdict ? { outcomes: [verdict.winner] } : { outcomes: [], ...verdict }) };
}

/** It waits for an engine that is being brought back, as after `slipway up`, which is no error of the model's. */
async function servedNow(services: Services, submission: Submission, attempt: Attempt): Promise<ServedModel> {
  const { ref } = await untilServing(services, submission, attempt);
  const reward = (await rewardModelOf(services, submission, attempt))?.served;
  return { ...saved(submission, 'inspected'), service: ref, reward };
}
