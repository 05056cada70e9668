import pLimit from 'p-limit';
import { EngineError } from '../../adapters/engine/engine.js';
import { Refusal } from '../../domain/support/errors.js';
import { isInternal, upgradedGate } from '../../domain/submission/gate.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import {
  judgeCoherence,
  judgeTurns,
  isTooSmallToBeCoherent,
  whyNoCoherenceCheck,
  whyNoTurnCheck,
  type TokenizerCheck,
  type Verification,
} from '../../domain/checkpoint/verification.js';
import { compareTokenizers } from '../../inference/checkpoint/compare-tokenizers.js';
import { copyWords } from '../../inference/checkpoint/copy-words.js';
import { endsTurn } from '../../inference/checkpoint/ends-turn.js';
import type { ServedModel } from '../../inference/served.js';
import type { Attempt } from '../support/attempt.js';
import { info, warning } from '../support/log-lines.js';
import { checkQuality } from './quality.js';
import { bringUp, servedModel, type ServicePhase } from '../workload/service.js';
import type { Services } from '../support/services.js';

/** More than the checkpoint's own tokenizer is given. */
const COMPARE_LIMIT_SECONDS = 180;
const COPY_LIMIT_SECONDS = 600;
const TURN_LIMIT_SECONDS = 300;

/** Checks that the engine reads text as the checkpoint does and that the artifact predicts as it should. */
export async function verify(services: Services, at: ServicePhase, attempt: Attempt): Promise<object> {
  const { phases } = services.records;
  const stored = await phases.beginStage(at, 'verify');
  const gate = upgradedGate(stored.gate, services.settings);
  const submission = { ...stored, gate };
  const served = servedModel(submission, at);
  const withEngine = async <Result>(ask: () => Promise<Result>): Promise<Result> => {
    try {
      return await ask();
    } catch (error) {
      if (!(error instanceof EngineError)) throw error;
      await bringUp(services, submission, at, attempt);
      return ask();
    }
  };

  const tokenizer_check = await withEngine(() => checkTokenizer(services, served, attempt));
  const verification: Verification = { tokenizer_check };
  await phases.save(at, { verification }, [
    (tokenizer_check.passed ? info : warning)('verify', 'tokenizer', tokenizer_check.reason),
  ]);
  if (tokenizer_check.passed === false && gate.tokenizer_check === 'fail') {
    throw new Refusal(
      `${tokenizer_check.reason}. To serve it all the same, the operator can set tokenizer_check to warn.`,
    );
  }

  const keep = async (key: string, found: Partial<Verification>): Promise<void> => {
    const check = found.coherence_check ?? found.turn_check ?? found.quality_check;
    const line =
      check?.reason ?? `No ${key} check. ${found.coherence_skipped ?? found.turn_skipped ?? found.quality_skipped}`;
    Object.assign(verification, found);
    await phases.save(at, { verification }, [(check?.passed === false ? warning : info)('verify', key, line)]);
  };
  await keep('coherence', await withEngine(() => checkCoherence(services, submission, served, attempt)));
  if (verification.coherence_check?.passed === false) {
    throw new Refusal(
      `It answers rubbish. ${verification.coherence_check.reason}. Try the checkpoint in transformers: if it works ` +
        'there, submit it with a larger quantization. To serve it all the same, the operator can turn quality_check off.',
    );
  }
  // Only a warning, since no number of tokens tells such a model from one that thinks at length.
  await keep('turn', await withEngine(() => checkTurns(services, submission, served, attempt)));
  await keep('quality', await checkQuality(services, submission, at, attempt));
  if (verification.quality_check?.passed === false) {
    throw new Refusal(
      `Quality check failed: ${verification.quality_check.reason}. Submit it with a larger quantization.`,
    );
  }

  const { coherence_check, turn_check, quality_check } = verification;
  const checked = tokenizer_check.passed !== null || coherence_check || turn_check || quality_check;
  const hasPreview = services.previews && !isInternal(gate) && !submission.inspected?.model.scoring;
  const hint = info('verify', 'preview', `To try it before its latency check: slipway chat ${submission.id} --preview`);
  await phases.endStage(at, 'verify', checked ? 'done' : 'skipped', {}, hasPreview ? [hint] : []);
  return {};
}

/** Each comparison starts a process that may take hundreds of megabytes. */
const fewAtOnce = pLimit(4);

async function checkTokenizer(services: Services, served: ServedModel, attempt: Attempt): Promise<TokenizerCheck> {
  const check = await attempt.waitFor(
    fewAtOnce(() => attempt.within(COMPARE_LIMIT_SECONDS, (signal) => compareTokenizers(services, served, signal))),
  );
  if (check) return check;
  throw new EngineError(`the engine did not tokenize within ${COMPARE_LIMIT_SECONDS} s`, true);
}

async function checkCoherence(
  services: Services,
  submission: Submission,
  served: ServedModel,
  attempt: Attempt,
): Promise<Pick<Verification, 'coherence_check' | 'coherence_skipped'>> {
  const why = whyNoCoherenceCheck(saved(submission, 'inspected'), submission.gate.quality_check);
  if (why) return { coherence_skipped: why };
  const copied = await skipIfSlow(attempt, COPY_LIMIT_SECONDS, (signal) => copyWords(services, served, signal));
  return 'skipped' in copied ? { coherence_skipped: copied.skipped } : { coherence_check: judgeCoherence(copied) };
}

async function checkTurns(
  services: Services,
  submission: Submission,
  served: ServedModel,
  attempt: Attempt,
): Promise<Pick<Verification, 'turn_check' | 'turn_skipped'>> {
  const inspected = saved(submission, 'inspected');
  const why = whyNoTurnCheck(inspected, submission.gate.quality_check);
  if (why) return { turn_skipped: why };
  const ended = await skipIfSlow(attempt, TURN_LIMIT_SECONDS, (signal) =>
    endsTurn(services, served, { isTooSmallToBeCoherent: isTooSmallToBeCoherent(inspected), signal }),
  );
  return 'skipped' in ended ? { turn_skipped: ended.skipped } : { turn_check: judgeTurns(ended) };
}

async function skipIfSlow<Result>(
  attempt: Attempt,
  seconds: number,
  check: (signal: AbortSignal) => Promise<Result>,
): Promise<Result | { skipped: string }> {
  return (await attempt.within(seconds, check)) ?? { skipped: `The engine did not finish it within ${seconds} s` };
}
