// `quantization: auto`. Each candidate is a submission of its own, which takes the usual way but for the latency check.
import { whyNotAsGood } from '../../application/evaluation/requirement.js';
import { startRun } from '../../application/submission/start.js';
import { ladderOf, type Quantization } from '../../domain/artifact/quantization.js';
import type { QuantizationTrial } from '../../domain/evaluation/api.js';
import { evaluationRecordOf, setLabel } from '../../domain/evaluation/stored.js';
import type { Phase } from '../../domain/submission/run.js';
import type { Inspected, Submission } from '../../domain/submission/stored.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Attempt } from '../support/attempt.js';
import { info } from '../support/log-lines.js';
import type { Services } from '../support/services.js';

const POLL_MS = 200;

/** Tries each from small to large. A retry finds the trials that were made, and the reconciler removes those that are left. */
export async function withSmallestThatWillDo(
  services: Services,
  at: Phase,
  unquantized: Inspected,
  inspectAs: (quantization: Quantization) => Promise<Inspected>,
  attempt: Attempt,
): Promise<Inspected> {
  const { records, temporal } = services;
  const { model, converter, artifact_bytes } = unquantized;
  if (converter === 'none')
    throw new Refusal(
      'It is a ready GGUF, so there is nothing for quantization: auto to try. Name one, or leave it out.',
    );
  const parent = await records.phases.current(at);
  const candidates = model.scoring ? [] : ladderOf(parent.engine).slice(0, -1);
  const hasExamples = candidates.length > 0 && parent.gate.evaluations !== undefined;
  const reference = hasExamples ? await tried(services, at, model.quantization as Quantization, attempt) : undefined;
  if (reference && reference.status !== 'inactive' && reference.status !== 'torndown') {
    throw new Refusal(`Its unquantized trial, ${reference.id}, is ${reference.status}: ${reference.status_reason}`);
  }

  const trials: QuantizationTrial[] = [];
  for (const quantization of candidates) {
    const trial = await tried(services, at, quantization, attempt);
    const { kept, reason } = await verdictOn(services, trial, reference, candidates.length);
    trials.push({
      quantization,
      submission_id: trial.id,
      artifact_bytes: trial.inspected?.artifact_bytes ?? null,
      kept,
      reason,
    });
    await records.phases.log(
      at,
      info('inspect', quantization, `${quantization} ${kept ? 'will do' : 'will not do'}: ${reason}`),
    );
    if (kept) {
      const inspected = await inspectAs(quantization);
      if (inspected.artifact !== trial.inspected!.artifact)
        throw new Refusal('Its source changed while quantizations were being tried. Resubmit it.');
      return { ...inspected, quantization_trials: trials };
    }
    await temporal.signal(trial.id, 'teardown', { actor: 'slipway', reason: 'It was not chosen' });
  }
  const reason = model.scoring
    ? `No loss can be measured of a ${model.kind} model`
    : 'None that is smaller was shown to be within the bound';
  const last = {
    quantization: model.quantization,
    submission_id: reference?.id ?? null,
    artifact_bytes,
    kept: true,
    reason,
  };
  return { ...unquantized, quantization_trials: [...trials, last] };
}

/** Returns once the trial has been evaluated and deactivated, or has failed. */
async function tried(services: Services, at: Phase, quantization: Quantization, attempt: Attempt): Promise<Submission> {
  const { records } = services;
  const { id, model_repo, developer_uid, request, gate } = await records.phases.current(at);
  const quality_check = gate.evaluations ? gate.quality_check : { ...gate.quality_check, enabled: true };
  const { submission, created } = await records.submissions.create({
    model_repo: `${model_repo}-trial`,
    developer_uid,
    idempotency_key: `trial:${id}:${quantization}`,
    sealed_token: await records.hubTokens.of(id),
    request: { ...request, quantization, evaluate_only: true, labels: { trial_for: id } },
    gate: { ...gate, trial_for: id, quality_check, stored_by: undefined },
  });
  if (created) await startRun(services, submission);
  await records.phases.log(at, info('inspect', `try:${quantization}`, `Trying ${quantization} as ${submission.id}`));
  for (;;) {
    const trial = (await records.submissions.get(submission.id))!;
    if (trial.status !== 'pending' && trial.status !== 'deployed') return trial;
    await attempt.sleep(POLL_MS);
  }
}

async function verdictOn(
  { records, settings }: Services,
  trial: Submission,
  reference: Submission | undefined,
  tries: number,
): Promise<Pick<QuantizationTrial, 'kept' | 'reason'>> {
  const { status, status_reason, verification, gate } = trial;
  if (status === 'failed' || status === 'cancelled') return { kept: false, reason: status_reason };
  if (!reference) {
    const check = verification?.quality_check;
    return { kept: check?.passed === true, reason: check?.reason ?? verification?.quality_skipped ?? status_reason };
  }
  const margin = settings.evaluation.quantization_margin;
  const sets: string[] = [];
  for (const plan of gate.evaluations!) {
    const pair = await records.evaluations.under(plan, [trial.id, reference.id]);
    const [own, other] = pair;
    const lacking = pair.map((each) => (each ? evaluationRecordOf(each).reason : 'Its set is gone')).find(Boolean);
    if (lacking || !own || !other) return { kept: false, reason: `It could not be compared: ${lacking}` };
    const why = await whyNotAsGood(records, own, other, { margin, tries });
    if (why) return { kept: false, reason: `On ${setLabel(own.set)} ${why}` };
    sets.push(setLabel(own.set));
  }
  return {
    kept: true,
    reason: `On ${sets.join(' and ')} it loses less than ${margin} of the unquantized model's score`,
  };
}
