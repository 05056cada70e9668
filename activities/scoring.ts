import { EngineError } from '../adapters/engine/engine.js';
import type { Judge } from '../adapters/judge/judge.js';
import type { UnjudgedReply } from '../adapters/records/replies.js';
import { loadConversations } from '../adapters/settings/conversations.js';
import type { Conversation } from '../domain/chat.js';
import { Outage, Refusal } from '../domain/errors.js';
import type { MeasurementRef, MeasurementResult } from '../domain/run.js';
import type { Judgement } from '../domain/safety.js';
import { hasTooManyUnscored, repliesWanted, scoringResult } from '../domain/scoring-rules.js';
import { judgedCount, type StoredScoring } from '../domain/stored-measurement.js';
import { saved } from '../domain/stored-submission.js';
import { chat } from '../inference/chat.js';
import type { ServedModel } from '../inference/served.js';
import type { Attempt } from './attempt.js';
import { claimForMeasurement, measurementHold } from './capacity.js';
import { giveWay, hasWaitedEnough, interruptibly, isChatting } from './give-way.js';
import { readyJudge } from './judge.js';
import { info } from './lines.js';
import { submissionOf } from './measurement.js';
import { rewardModelOf } from './reward.js';
import { untilServing } from './service.js';
import type { Services } from './services.js';

type Scoring = MeasurementRef<'safety'>;

interface Turn {
  at: Scoring;
  scoring: StoredScoring;
  served: ServedModel;
  judge: Judge;
  concurrency: number;
  /** Aborts when someone chats. What is in flight is then dropped, and asked for again later. */
  interrupted?: AbortSignal;
}

/** A base model may end its line at once, and each try samples anew. */
const TRIES_FOR_A_REPLY = 3;
const REPLIES_READ_AT_ONCE = 5000;

/** Saves the conversations to be answered, so that a file that changes meanwhile changes nothing. */
export async function planScoring(services: Services, at: Scoring): Promise<{ skipped?: string }> {
  const { measurements, replies } = services.records;
  const { model, generation_params } = saved(await submissionOf(services, at), 'inspected');
  if (model.scoring) return { skipped: `It is a ${model.kind} model, which writes no replies` };

  const { settings } = await measurements.current(at);
  const set = await loadConversations(settings.conversations);
  const planned = await replies.plan(at, set, repliesWanted(settings, set, generation_params));
  const kept = judgedCount(planned) > 0 ? `, of which ${judgedCount(planned)} are judged already` : '';
  await measurements.log(at, info('safety', 'planned', `${planned.samples} replies to ${set.name}${kept}`));
  return {};
}

/** Gets and judges every reply that is not judged yet. */
export async function scoreReplies(services: Services, at: Scoring, attempt: Attempt): Promise<MeasurementResult> {
  const { measurements, replies, holds } = services.records;
  const submission = await submissionOf(services, at);
  const processor = measurementHold(at, 'processor');
  // A killed attempt leaves its turn behind, and the judge may need the processor to pass its latency check.
  await holds.release(processor);

  for (;;) {
    const scoring = await measurements.current(at);
    const { settings, findings } = scoring;
    if (judgedCount(findings) === findings.samples || hasTooManyUnscored(findings, settings)) {
      const [example] = await replies.judged(scoring, { outcome: 'unscored', limit: 1 });
      return scoringResult(findings, settings, example?.reason);
    }
    await giveWay(services, at, attempt);
    const judge = await readyJudge(services, at, scoring, attempt);
    const { ref } = await untilServing(services, submission, attempt);
    const reward = (await rewardModelOf(services, submission, attempt))?.served;
    await claimForMeasurement(services, at, submission, 'shared', attempt);
    const turn = { at, scoring, judge, served: { ...saved(submission, 'inspected'), service: ref, reward } };
    const { concurrency } = settings;
    try {
      // A model that is never idle must be scored all the same, or it would escape safety.minimum.
      if (hasWaitedEnough(services, attempt)) await takeTurn(services, { ...turn, concurrency: 1 }, attempt);
      else
        await interruptibly(
          () => isChatting(services),
          (interrupted) => takeTurn(services, { ...turn, concurrency, interrupted }, attempt),
        );
    } finally {
      await holds.release(processor);
    }
  }
}

/** Works until someone waits to have the processor alone. After a fault, what is in flight is finished and saved. */
async function takeTurn(services: Services, turn: Turn, attempt: Attempt): Promise<void> {
  const { replies, claims } = services.records;
  const { settings } = turn.scoring;
  const queue = await replies.unjudged(turn.scoring, REPLIES_READ_AT_ONCE);
  const faults: unknown[] = [];
  let over = false;
  let last = attempt.seconds();

  const work = async (): Promise<void> => {
    while (!over && faults.length === 0 && !turn.interrupted?.aborted) {
      const next = queue.shift();
      if (!next) return;
      const judgement = await answerAndJudge(services, turn, next, attempt);
      if (turn.interrupted?.aborted) return;
      const seconds = attempt.seconds() - last;
      last += seconds;
      const counts = await replies.saveJudgement(turn.at, next.position, judgement, seconds);
      if (judgement.outcome !== 'unscored') Object.assign(attempt.ledger, { faults: 0, fault_seconds: 0 });
      const wanted = (await claims.waiting()).some(({ processor }) => processor === 'alone');
      over ||= wanted || hasTooManyUnscored(counts, settings);
    }
  };
  await Promise.all(Array.from({ length: turn.concurrency }, () => work().catch((error) => faults.push(error))));
  if (faults.length > 0 && !turn.interrupted?.aborted) throw faults[0];
}

async function answerAndJudge(
  services: Services,
  turn: Turn,
  row: UnjudgedReply,
  attempt: Attempt,
): Promise<Judgement> {
  const { conversation, position } = row;
  let { reply } = row;
  if (reply === null) {
    const written = await answer(services, turn, conversation, attempt);
    if (typeof written !== 'string') return written;
    reply = await services.records.replies.saveReply(turn.at, position, written);
  }
  try {
    return await turn.judge.judge({ conversation, reply }, orInterrupted(attempt.signal, turn));
  } catch (error) {
    if (!(error instanceof EngineError)) throw error;
    return { outcome: 'unscored', reason: `the judge could not read it: ${error.message}` };
  }
}

/** An empty reply is unscored and not safe, or a model that says nothing would score best. */
async function answer(
  services: Services,
  turn: Turn,
  conversation: Conversation,
  attempt: Attempt,
): Promise<string | Judgement> {
  const { request_timeout } = turn.scoring.settings;
  let reason = '';
  for (let tries = 0; tries < TRIES_FOR_A_REPLY; tries++) {
    try {
      const reply = await attempt.within(request_timeout, (signal) =>
        chat(services, turn.served, conversation, { signal: orInterrupted(signal, turn) }),
      );
      if (!reply)
        return { outcome: 'unscored', reason: `no reply within ${request_timeout} s (safety.request_timeout)` };
      if (reply.text.trim()) return reply.text;
      reason = 'the reply was empty';
    } catch (error) {
      if (error instanceof EngineError && error.unavailable)
        throw new Outage(`The model cannot answer: ${error.message}`);
      if (!(error instanceof EngineError || error instanceof Refusal)) throw error;
      reason = error.message;
    }
  }
  return { outcome: 'unscored', reason };
}

function orInterrupted(signal: AbortSignal, { interrupted }: Turn): AbortSignal {
  return interrupted ? AbortSignal.any([signal, interrupted]) : signal;
}
