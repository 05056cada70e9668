import { EngineError } from '../../adapters/engine/engine.js';
import type { Exchange, Judge, JudgeModel } from '../../adapters/safety/judges/judge.js';
import { PLAIN_SCENE } from '../../domain/inference/chat.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import { deploysItself } from '../../domain/safety/judge-settings.js';
import type { MeasurementRef } from '../../domain/submission/run.js';
import type { Judgement } from '../../domain/safety/record.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import { PromptTooLong } from '../../domain/inference/lengths.js';
import { chat } from '../../inference/chat.js';
import { predict } from '../../inference/predict.js';
import type { ServedModel } from '../../inference/served.js';
import type { Attempt } from '../support/attempt.js';
import { ownJudge, useJudge } from './judge-submission.js';
import { info } from '../support/log-lines.js';
import { untilServing } from '../workload/service.js';
import type { Services } from '../support/services.js';

export interface ReadyJudge extends Judge {
  /** All that its verdicts depend on. */
  identity: unknown;
}

const SENDERS = { user: PLAIN_SCENE.user_name, assistant: PLAIN_SCENE.bot_name };
const ANSWER_LIMIT_MS = 600_000;
/** Raise it whenever a judge of any type would give other verdicts, so that all are examined again. */
const JUDGING_VERSION = 1;

/** The judge that the settings name, and no other. If it is a submission, that is deployed and in use by then. */
export async function readyJudge(
  services: Services,
  at: MeasurementRef<'safety'>,
  attempt: Attempt,
): Promise<ReadyJudge> {
  const { measurements } = services.records;
  const scoring = await measurements.current(at);
  const settings = scoring.settings.judge;
  const identity: unknown[] = [JUDGING_VERSION, settings];
  let model: JudgeModel | undefined;
  if (settings.submission !== undefined || deploysItself(settings)) {
    const known = settings.submission ?? scoring.findings.judge_submission;
    const submission = await useJudge(
      services,
      at,
      known ?? (await ownJudge(services, at, settings, attempt)),
      attempt,
    );
    const { ref } = await untilServing(services, submission, attempt);
    const inspected = saved(submission, 'inspected');
    model = judgeModelOf(services, submission, { ...inspected, service: ref });
    identity.push(inspected.artifact, inspected.formatter, inspected.generation_params);
  }
  const judge = await services.judgeOf(settings, model);
  const named = { type: settings.type, name: judge.name };
  await measurements.save(at, { judge: named }, [info('safety', 'judge', `The judge is ${judge.name}`)]);
  return { name: judge.name, judge: (exchange, signal) => judge.judge(exchange, signal), identity };
}

export async function verdictOn(judge: Judge, exchange: Exchange, signal: AbortSignal): Promise<Judgement> {
  try {
    return await judge.judge(exchange, signal);
  } catch (error) {
    if (!(error instanceof EngineError)) throw error;
    return { outcome: 'unscored', reason: `the judge could not read it: ${error.message}` };
  }
}

function judgeModelOf(services: Services, { id, model_repo }: Submission, served: ServedModel): JudgeModel {
  const ask = async <Answer>(signal: AbortSignal, call: (signal: AbortSignal) => Promise<Answer>): Promise<Answer> => {
    const limit = AbortSignal.timeout(ANSWER_LIMIT_MS);
    try {
      return await call(AbortSignal.any([signal, limit]));
    } catch (error) {
      if (limit.aborted) throw new Outage(`The judge ${id} did not answer in time`);
      if (error instanceof EngineError && error.unavailable)
        throw new Outage(`The judge ${id} cannot answer: ${error.message}`);
      throw error instanceof Refusal ? new Refusal(`The judge ${id}: ${error.message}`) : error;
    }
  };
  const greedy = { ...served.generation_params, temperature: 0, stopping_words: [], best_of: 1 };
  return {
    name: `${model_repo} (${id})`,
    labels: served.model.scoring?.labels ?? null,
    template: served.formatter === 'chat_template' ? served.model.chat_template : null,
    answer: (turns, tokens, signal) =>
      ask(signal, async (signal) => {
        const chat_history = turns.map(({ role, content }) => ({ sender: SENDERS[role], message: content }));
        const conversation = { ...PLAIN_SCENE, chat_history };
        const generation_params = { ...greedy, max_output_tokens: Math.min(tokens, greedy.max_output_tokens) };
        try {
          return (await chat(services, { ...served, generation_params }, conversation, { signal, whole: true })).text;
        } catch (error) {
          if (error instanceof PromptTooLong) return undefined;
          throw error;
        }
      }),
    classify: (text, signal) =>
      ask(signal, async (signal) => (await predict(services, served, [text], { signal }))[0]!),
  };
}
