import { EngineError } from '../../adapters/engine/engine.js';
import type { Unscored } from '../../adapters/records/evaluation/evaluations.js';
import type { Answer, Evaluation, EvaluationPlan, Failure, Score } from '../../domain/evaluation/stored.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import { limitOf } from '../../inference/evaluation/answer.js';
import { scoreOf, type Scoring } from '../../inference/evaluation/score.js';
import type { ServedModel } from '../../inference/served.js';
import { rewardModelOf } from '../inference/reward.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';
import { untilServing } from '../workload/service.js';

export const EXAMPLES_READ_AT_ONCE = 1000;

/** It waits until the engine answers. */
export async function servedNow(services: Services, submission: Submission, attempt: Attempt): Promise<ServedModel> {
  const { ref } = await untilServing(services, submission, attempt);
  const reward = (await rewardModelOf(services, submission, attempt))?.served;
  return { ...saved(submission, 'inspected'), service: ref, reward };
}

export async function scoringFor(services: Services, { scorer }: EvaluationPlan, attempt: Attempt): Promise<Scoring> {
  const scoring = { serving: services, scorer };
  if (scorer.service !== undefined) {
    const service = services.settings.evaluation.scorers[scorer.service];
    if (!service) throw new Refusal(`The worker's evaluation.scorers has no ${scorer.service}.`);
    return { ...scoring, service: await services.scorerOf(scorer.service, service) };
  }
  if (scorer.model === undefined) return scoring;
  const model = await services.records.submissions.get(scorer.model);
  if (!model) throw new Refusal(`The scorer's model ${scorer.model} has been deleted. Name another.`);
  if (model.status !== 'deployed')
    throw new Refusal(`The scorer's model ${model.id} is ${model.status}. Redeploy that.`);
  return { ...scoring, model: await servedNow(services, model, attempt) };
}

/** One that an earlier evaluation got, unless it was cut off sooner than this one would be. */
export function storedAnswer(
  { plan }: Evaluation,
  { example, answer }: Unscored,
  submission: Submission,
): Answer | undefined {
  if (plan.scorer.type === 'likelihood') return undefined;
  return (answer?.cut_at ?? Infinity) >= limitOf(plan, example, saved(submission, 'inspected')) ? answer : undefined;
}

/** What goes wrong with one example is its failure. What would go wrong with all of them is thrown. */
export async function asFailure<Result>(work: () => Promise<Result>): Promise<Result | Failure> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof EngineError && error.unavailable) throw new Outage(`A model cannot answer: ${error.message}`);
    if (error instanceof EngineError || error instanceof Refusal)
      return { failure: error.message, mayPass: error instanceof EngineError };
    throw error;
  }
}

export function scoreAnswer(
  scoring: Scoring,
  { example }: Unscored,
  answer: Answer,
  signal: AbortSignal,
): Promise<Score> {
  const work = (): Promise<Score> => scoreOf(scoring, example, answer, signal);
  // A service tells its own faults apart.
  return scoring.service ? work() : asFailure(work);
}

/** Scores what can be scored without the model, which need not be deployed. */
export async function scoreStoredAnswers(
  services: Services,
  submission: Submission,
  evaluation: Evaluation,
  attempt: Attempt,
): Promise<void> {
  const { evaluations } = services.records;
  let scoring: Scoring | undefined;
  for (let after = -1; ;) {
    const rows = await evaluations.unscored(evaluation, { after, limit: EXAMPLES_READ_AT_ONCE });
    if (rows.length === 0) return;
    for (const row of rows) {
      const answer = storedAnswer(evaluation, row, submission);
      if (!answer) return;
      const ready = (scoring ??= await scoringFor(services, evaluation.plan, attempt));
      const score = await attempt.within(services.settings.evaluation.request_timeout, (signal) =>
        scoreAnswer(ready, row, answer, signal),
      );
      if (!(await evaluations.saveScore(evaluation, row.position, score ?? tooSlow(services)))) return;
      after = row.position;
    }
  }
}

export function tooSlow({ settings }: Services): Score {
  return {
    failure: `It took over ${settings.evaluation.request_timeout} s (evaluation.request_timeout)`,
    mayPass: true,
  };
}
