import type { Unscored } from '../../adapters/records/evaluation/evaluations.js';
import {
  evaluationRecordOf,
  isUnderWay,
  setLabel,
  type Answer,
  type Evaluation,
  type Score,
} from '../../domain/evaluation/stored.js';
import { scoreText } from '../../domain/evaluation/text.js';
import type { MeasurementRef, MeasurementResult } from '../../domain/submission/run.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import { Refusal } from '../../domain/support/errors.js';
import { answerTo, likelihoodOf, limitOf } from '../../inference/evaluation/answer.js';
import type { Scoring } from '../../inference/evaluation/score.js';
import type { ServedModel } from '../../inference/served.js';
import { measurementHold } from '../capacity/claims.js';
import { submissionOf } from '../measurement/lifecycle.js';
import { takeTurn } from '../measurement/turn.js';
import type { Attempt } from '../support/attempt.js';
import { info, warning } from '../support/log-lines.js';
import type { Services } from '../support/services.js';
import {
  asFailure,
  EXAMPLES_READ_AT_ONCE,
  scoreAnswer,
  scoringFor,
  servedNow,
  storedAnswer,
  tooSlow,
} from './scoring.js';

type Evaluating = MeasurementRef<'evaluation'>;

interface Turn {
  submission: Submission;
  evaluation: Evaluation;
  served: ServedModel;
  scoring: Scoring;
}

/** Works on each evaluation that has been asked of the model, oldest first, until none is left. */
export async function evaluateModel(services: Services, at: Evaluating, attempt: Attempt): Promise<MeasurementResult> {
  const { evaluations, holds, measurements } = services.records;
  // A killed attempt leaves its turn behind.
  await holds.release(measurementHold(at, 'processor'));
  const submission = await submissionOf(services, at);
  for (;;) {
    const evaluation = (await evaluations.of([submission.id])).find(isUnderWay);
    if (!evaluation) return { outcome: 'done', reason: 'It has answered all that it was asked' };
    const { evaluation_id, wanted, set } = evaluation;
    await workOn(services, at, submission, evaluation, attempt).catch(async (error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      await evaluations.halt({ evaluation_id }, error.message);
      await measurements.log(at, warning('evaluation', evaluation_id, `${setLabel(set)}: ${error.message}`));
    });
    const [after] = await evaluations.under(evaluation.plan, [submission.id]);
    const record = after && evaluationRecordOf(after);
    if (!record || record.score === null) continue;
    const line = `${setLabel(set)}: ${scoreText(record, record.is_share)} by ${record.scorer}, on ${record.examples} examples, of which ${record.failed} failed`;
    await measurements.log(at, info('evaluation', `${evaluation_id}:${wanted}`, line));
  }
}

async function workOn(
  services: Services,
  at: Evaluating,
  submission: Submission,
  evaluation: Evaluation,
  attempt: Attempt,
): Promise<void> {
  const { evaluations, measurements } = services.records;
  const { model, slots, generation_params } = saved(submission, 'inspected');
  if (model.scoring) throw new Refusal(`It is a ${model.kind} model, which writes no replies.`);
  const { scorer } = evaluation.plan;
  if (scorer.model !== undefined && scorer.model !== submission.id) await measurements.use(at, scorer.model);
  const concurrency = Math.ceil((slots * submission.replicas) / generation_params.best_of);

  for (let after = -1, isStopped = false; !isStopped;) {
    const queue = await evaluations.unscored(evaluation, { after, limit: EXAMPLES_READ_AT_ONCE });
    if (queue.length === 0) return;
    after = queue.at(-1)!.position;
    // A turn ends early for whoever needs the processor alone.
    while (queue.length > 0 && !isStopped) {
      const scoring = await scoringFor(services, evaluation.plan, attempt);
      const turn = { submission, evaluation, scoring, served: await servedNow(services, submission, attempt) };
      await takeTurn(services, at, { queue, concurrency }, attempt, async (row) => {
        const score = await attempt.within(services.settings.evaluation.request_timeout, (signal) =>
          answerAndScore(services, turn, row, signal),
        );
        isStopped ||= !(await evaluations.saveScore(evaluation, row.position, score ?? tooSlow(services)));
        Object.assign(attempt.details, { faults: 0, fault_seconds: 0 });
        return isStopped ? 'stop' : undefined;
      });
    }
  }
}

async function answerAndScore(services: Services, turn: Turn, row: Unscored, signal: AbortSignal): Promise<Score> {
  const { submission, evaluation, served, scoring } = turn;
  const { plan } = evaluation;
  const { example, position } = row;
  if (plan.scorer.type === 'likelihood') {
    return asFailure(async () => ({ score: await likelihoodOf(services, served, example, signal) }));
  }
  const fresh = async (): Promise<Answer> => {
    const sampling = { temperature: plan.temperature, limit: limitOf(plan, example, served), seed: position, signal };
    return services.records.evaluations.saveAnswer(
      evaluation,
      position,
      await answerTo(services, served, example, sampling),
    );
  };
  const answer = storedAnswer(evaluation, row, submission) ?? (await asFailure(fresh));
  return 'failure' in answer ? answer : scoreAnswer(scoring, row, answer, signal);
}
