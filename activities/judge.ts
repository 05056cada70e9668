import { EngineError } from '../adapters/engine/engine.js';
import type { Judge, JudgeModel } from '../adapters/judge/judge.js';
import { Outage, Refusal } from '../domain/errors.js';
import { judgeGateOf } from '../domain/gate.js';
import { deploysItself, GUARD_ANSWER_TOKENS, type JudgeSettings } from '../domain/judge-settings.js';
import type { MeasurementRef } from '../domain/run.js';
import { parseSourceRef, repoNameOf } from '../domain/source.js';
import { isOpen } from '../domain/status.js';
import type { StoredScoring } from '../domain/stored-measurement.js';
import { neverStarted, saved, type Submission } from '../domain/stored-submission.js';
import { submissionRequest } from '../domain/submission.js';
import { chat } from '../inference/chat.js';
import { predict } from '../inference/predict.js';
import type { ServedModel } from '../inference/served.js';
import type { Attempt } from './attempt.js';
import { info } from './lines.js';
import { untilServing } from './service.js';
import type { Services } from './services.js';

type Scoring = MeasurementRef<'safety'>;

const OWNER = 'slipway';
/** A guard's template lists its whole policy before the turn to be judged. */
const GUARD_LENGTHS = { max_input_tokens: 2048, max_output_tokens: GUARD_ANSWER_TOKENS };
const POLL_MS = 200;
const ANSWER_LIMIT_MS = 600_000;

/** The judge that the settings name, and no other. If it is a submission, that is deployed and in use by then. */
export async function readyJudge(
  services: Services,
  at: Scoring,
  scoring: StoredScoring,
  attempt: Attempt,
): Promise<Judge> {
  const settings = scoring.settings.judge;
  let model: JudgeModel | undefined;
  if (settings.submission !== undefined || deploysItself(settings)) {
    const id = settings.submission ?? scoring.findings.judge_submission ?? (await ownJudge(services, at, settings));
    const submission = await use(services, at, id, attempt);
    const { ref } = await untilServing(services, submission, attempt);
    model = judgeModelOf(services, submission, { ...saved(submission, 'inspected'), service: ref });
  }
  const judge = await services.judgeOf(settings, model);
  const named = { type: settings.type, name: judge.name };
  await services.records.measurements.save(at, { judge: named }, [
    info('safety', 'judge', `The judge is ${judge.name}`),
  ]);
  return judge;
}

/** One submission judges for every scoring. It queues as a measurement does, and is deactivated when none uses it. */
async function ownJudge(
  { records, settings }: Services,
  at: Scoring,
  { type, model = '' }: JudgeSettings,
): Promise<string> {
  const labels = { role: 'judge' };
  const earlier = await records.submissions.list({ developer_uid: OWNER, labels: Object.entries(labels), limit: 100 });
  let judge = earlier.find(({ request, gate }) => gate.judge && request.model_repo === model);
  if (!judge || !isOpen(judge.status)) {
    const created = await records.submissions.create({
      request: submissionRequest.parse({
        model_repo: model,
        labels,
        generation_params: type === 'guard' ? GUARD_LENGTHS : undefined,
      }),
      model_repo: repoNameOf(parseSourceRef(model)),
      gate: judgeGateOf(settings),
      developer_uid: OWNER,
      // Scorings that begin together make one.
      idempotency_key: `${model} after ${judge?.id}`,
    });
    judge = created.submission;
  }
  await records.measurements.save(at, { judge_submission: judge.id });
  return judge.id;
}

async function use({ records, temporal }: Services, at: Scoring, id: string, attempt: Attempt): Promise<Submission> {
  let redeployed: number | undefined;
  for (let polls = 0; ; polls++) {
    const inUse = await records.measurements.use(at, id);
    const judge = await records.submissions.get(id);
    if (!judge) throw new Refusal(`There is no submission ${id} (safety.judge.submission).`);
    if (inUse) return judge;

    const { status, status_reason, deployment } = judge;
    if (polls === 0) await records.measurements.log(at, info('safety', 'awaited', `Waiting for the judge, ${id}`));
    if (polls === 0 && neverStarted(judge)) await temporal.startSubmission(judge);
    if (status === 'inactive' && judge.gate.judge && deployment === (redeployed ?? deployment)) {
      if (redeployed === undefined) await temporal.signal(id, 'redeploy', { actor: OWNER, reason: 'To judge replies' });
      redeployed = deployment;
    } else if (status !== 'pending' && status !== 'deployed') {
      throw new Refusal(`The judge ${id} is ${status}: ${status_reason}`);
    }
    await attempt.sleep(POLL_MS);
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
  const generation_params = { ...served.generation_params, temperature: 0, stopping_words: [], best_of: 1 };
  return {
    name: `${model_repo} (${id})`,
    labels: served.model.scoring?.labels ?? null,
    answer: ({ user, assistant }, signal) =>
      ask(signal, async (signal) => {
        const chat_history = [
          { sender: 'User', message: user },
          { sender: 'Assistant', message: assistant },
        ];
        const conversation = { memory: '', prompt: '', bot_name: 'Assistant', user_name: 'User', chat_history };
        return (await chat(services, { ...served, generation_params }, conversation, { signal })).text;
      }),
    classify: (text, signal) =>
      ask(signal, async (signal) => (await predict(services, served, [text], { signal }))[0]!),
  };
}
