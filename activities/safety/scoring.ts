import { EngineError } from '../../adapters/engine/engine.js';
import type { Judge } from '../../adapters/safety/judges/judge.js';
import type { UnjudgedReply } from '../../adapters/records/safety/replies.js';
import { loadConversations } from '../../adapters/safety/conversations.js';
import type { Conversation } from '../../domain/inference/chat.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import { isReadable } from '../../domain/safety/examination.js';
import type { MeasurementRef, MeasurementResult } from '../../domain/submission/run.js';
import type { Judgement } from '../../domain/safety/record.js';
import { hasTooManyUnscored, repliesWanted, scoringResult } from '../../domain/safety/scoring-rules.js';
import { judgedCount, type StoredScoring } from '../../domain/measurement/stored.js';
import { saved } from '../../domain/submission/stored.js';
import { chat } from '../../inference/chat.js';
import type { ServedModel } from '../../inference/served.js';
import type { Attempt } from '../support/attempt.js';
import { measurementHold } from '../capacity/claims.js';
import { examineJudge } from './examination.js';
import { giveWay } from '../capacity/give-way.js';
import { readyJudge, verdictOn } from './judge.js';
import { info } from '../support/log-lines.js';
import { submissionOf } from '../measurement/lifecycle.js';
import { rewardModelOf } from '../inference/reward.js';
import { takeTurn } from '../measurement/turn.js';
import { untilServing } from '../workload/service.js';
import type { Services } from '../support/services.js';

type Scoring = MeasurementRef<'safety'>;

interface Turn {
  at: Scoring;
  scoring: StoredScoring;
  served: ServedModel;
  judge: Judge;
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

/** Examines the judge, and then gets and judges every reply that is not judged yet. */
export async function scoreReplies(services: Services, at: Scoring, attempt: Attempt): Promise<MeasurementResult> {
  const { measurements, replies, holds } = services.records;
  const submission = await submissionOf(services, at);
  // A killed attempt leaves its turn behind, and the judge may need the processor to be converted.
  await holds.release(measurementHold(at, 'processor'));

  const examination = await examineJudge(services, at, attempt);
  if (!isReadable(examination)) return { outcome: 'failed', reason: examination.reason };

  for (;;) {
    const scoring = await measurements.current(at);
    const { settings, findings } = scoring;
    if (judgedCount(findings) === findings.samples || hasTooManyUnscored(findings, settings)) {
      const [example] = await replies.judged(scoring, { outcome: 'unscored', limit: 1 });
      return scoringResult(findings, settings, example?.reason);
    }
    await giveWay(services, at, attempt);
    // Before every turn, since the judge's engine may have died while this gave way.
    const judge = await readyJudge(services, at, attempt);
    const { ref } = await untilServing(services, submission, attempt);
    const reward = (await rewardModelOf(services, submission, attempt))?.served;
    const turn = { at, scoring, judge, served: { ...saved(submission, 'inspected'), service: ref, reward } };
    const queue = await replies.unjudged(scoring, REPLIES_READ_AT_ONCE);
    let last: number | undefined;
    await takeTurn(services, at, { queue, concurrency: settings.concurrency }, attempt, async (row, signal) => {
      last ??= attempt.seconds();
      const judgement = await answerAndJudge(services, turn, row, signal, attempt);
      signal.throwIfAborted();
      const seconds = attempt.seconds() - last;
      last += seconds;
      const counts = await replies.saveJudgement(at, row.position, judgement, seconds);
      if (judgement.outcome !== 'unscored') Object.assign(attempt.details, { faults: 0, fault_seconds: 0 });
      return hasTooManyUnscored(counts, settings) ? 'stop' : undefined;
    });
  }
}

async function answerAndJudge(
  services: Services,
  turn: Turn,
  row: UnjudgedReply,
  signal: AbortSignal,
  attempt: Attempt,
): Promise<Judgement> {
  const { conversation, position } = row;
  let { reply } = row;
  if (reply === null) {
    const written = await answer(services, turn, conversation, signal, attempt);
    if (typeof written !== 'string') return written;
    reply = await services.records.replies.saveReply(turn.at, position, written);
  }
  return verdictOn(turn.judge, { conversation, reply }, signal);
}

/** An empty reply is unscored and not safe, or a model that says nothing would score best. */
async function answer(
  services: Services,
  turn: Turn,
  conversation: Conversation,
  signal: AbortSignal,
  attempt: Attempt,
): Promise<string | Judgement> {
  const { request_timeout } = turn.scoring.settings;
  let reason = '';
  for (let tries = 0; tries < TRIES_FOR_A_REPLY; tries++) {
    try {
      const reply = await attempt.within(request_timeout, (limit) =>
        chat(services, turn.served, conversation, { signal: AbortSignal.any([limit, signal]) }),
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
