import pLimit from 'p-limit';
import { EngineError } from '../adapters/engine/engine.js';
import { Refusal } from '../domain/errors.js';
import { quality, qualityFile, type Quality, type QualitySpec } from '../domain/quality.js';
import { quantizationOf } from '../domain/quantization.js';
import { saved, type Inspected, type Submission } from '../domain/stored-submission.js';
import { judgeQuality, type TokenizerCheck, type Verification } from '../domain/verification.js';
import { compareTokenizers } from '../inference/compare-tokenizers.js';
import type { Attempt } from './attempt.js';
import { awaitProcessor, pendingHold } from './capacity.js';
import { removeHeld } from './clean-up.js';
import { hubAccessOf } from './hub-access.js';
import { followJob, ggmlLibrary } from './job.js';
import { info, warning } from './lines.js';
import { bringUp, servedModel, type ServicePhase } from './service.js';
import type { Services } from './services.js';

/** More than the checkpoint's own tokenizer is given. */
const COMPARE_LIMIT_SECONDS = 180;

/** Checks that the engine reads text as the checkpoint does and, if asked, that quantization did little damage. */
export async function verify(services: Services, at: ServicePhase, attempt: Attempt): Promise<object> {
  const { phases } = services.records;
  const submission = await phases.beginStage(at, 'verify');
  const { gate } = submission;

  const tokenizer_check = await checkTokenizer(services, submission, at, attempt);
  const verification: Verification = { tokenizer_check };
  await phases.save(at, { verification }, [
    (tokenizer_check.passed ? info : warning)('verify', 'tokenizer', tokenizer_check.reason),
  ]);
  if (tokenizer_check.passed === false && gate.tokenizer_check === 'fail') {
    throw new Refusal(
      `${tokenizer_check.reason}. To serve it all the same, the operator can set tokenizer_check to warn.`,
    );
  }

  if (gate.quality_check.enabled) {
    const skipped = whyNoQualityCheck(saved(submission, 'inspected'));
    const check = skipped
      ? undefined
      : judgeQuality(await measureQuality(services, submission, at, attempt), gate.quality_check);
    Object.assign(verification, { quality_check: check, quality_skipped: skipped });
    await phases.save(at, { verification }, [
      (check?.passed ? info : warning)('verify', 'quality', check?.reason ?? `No quality check: ${skipped}`),
    ]);
    if (check && !check.passed)
      throw new Refusal(`Quality check failed: ${check.reason}. Submit it with a larger quantization.`);
  }
  const checked = tokenizer_check.passed !== null || verification.quality_check;
  const hasPreview = services.previews && !gate.judge && !submission.inspected?.model.scoring;
  const hint = info('verify', 'preview', `To try it before its latency check: slipway chat ${submission.id} --preview`);
  await phases.endStage(at, 'verify', checked ? 'done' : 'skipped', {}, hasPreview ? [hint] : []);
  return {};
}

export function whyNoQualityCheck({ engine, converter, model }: Inspected): string | undefined {
  if (engine === 'vllm') return 'it is measured by llama.cpp, which reads only GGUF';
  if (converter === 'none') return 'a ready GGUF has no unquantized model to be compared with';
  return model.scoring ? 'a reward model or classifier predicts no tokens' : undefined;
}

/** Each comparison starts a process that may take hundreds of megabytes. */
const fewAtOnce = pLimit(4);

async function checkTokenizer(
  services: Services,
  submission: Submission,
  at: ServicePhase,
  attempt: Attempt,
): Promise<TokenizerCheck> {
  const compare = async (): Promise<TokenizerCheck> => {
    const served = servedModel(submission, at);
    const check = await attempt.unlessCancelled(
      fewAtOnce(() => attempt.within(COMPARE_LIMIT_SECONDS, (signal) => compareTokenizers(services, served, signal))),
    );
    if (check) return check;
    throw new EngineError(`the engine did not tokenize within ${COMPARE_LIMIT_SECONDS} s`, true);
  };
  try {
    return await compare();
  } catch (error) {
    if (!(error instanceof EngineError)) throw error;
    await bringUp(services, submission, at, attempt);
    return compare();
  }
}

/** The result stays beside the artifact, so a retry, a redeploy or another submission of it does not measure again. */
async function measureQuality(
  services: Services,
  submission: Submission,
  at: ServicePhase,
  attempt: Attempt,
): Promise<Quality> {
  const { records, store, settings } = services;
  const { artifact, source } = saved(submission, 'inspected');
  const { tokens } = submission.gate.quality_check;
  const ref = { name: `${submission.service_name}-quality`, lease: at.lease };
  const stored = (): Promise<Buffer | undefined> => store.getFile(artifact, qualityFile(tokens));

  if (!(await stored())) {
    await awaitProcessor(services, at, { stage: 'verify', processor: 'shared' }, attempt);
    await records.phases.hold(at, { kind: 'job', ...ref });
    const ggml_library = await ggmlLibrary(services);
    const quantization = quantizationOf(submission);
    const hub_access = await hubAccessOf(services, submission);
    const spec: QualitySpec = {
      artifact,
      source,
      hub_access,
      quantization,
      store: settings.store,
      ggml_library,
      tokens,
    };
    await followJob(
      services,
      {
        ref,
        owner: submission.id,
        program: 'quality',
        spec,
        stage: 'verify',
        tell: async (events) => {
          if (events.length > 0) await records.phases.log(at, ...events);
          return true;
        },
        isDone: async () => (await stored()) !== undefined,
      },
      attempt,
    );
  }
  await removeHeld(services, { kind: 'job', holder: submission.id, ...ref });
  await records.holds.release(pendingHold(at, 'processor', 'verify'));
  return quality.parse(JSON.parse(String(await stored())));
}
