import { baseCacheOf } from '../../adapters/settings/base-cache.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import { brokenArtifact, quality, qualityFile, type QualitySpec } from '../../domain/checkpoint/quality.js';
import { quantizationOf } from '../../domain/artifact/quantization.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import { judgeQuality, whyNoQualityCheck, type Verification } from '../../domain/checkpoint/verification.js';
import { sharesMachine } from '../../domain/workload/runtimes.js';
import type { Attempt } from '../support/attempt.js';
import { awaitProcessor, pendingHold } from '../capacity/claims.js';
import { removeHeld } from '../submission/clean-up.js';
import { refuseIfNoRoomForQualityCheck } from '../capacity/fit.js';
import { hubAccessOf } from './hub-access.js';
import { followJob, ggmlLibrary, type Job } from '../workload/job.js';
import type { ServicePhase } from '../workload/service.js';
import type { Services } from '../support/services.js';

/** The job reads the source again. A stored model must not be kept from its users by a Hub that stays away. */
const OUTAGE_SECONDS = 120;

/** The result stays beside the artifact, so a retry, a redeploy or another submission of it does not measure again. */
export async function checkQuality(
  services: Services,
  submission: Submission,
  at: ServicePhase,
  attempt: Attempt,
): Promise<Pick<Verification, 'quality_check' | 'quality_skipped'>> {
  const { records, store } = services;
  const inspected = saved(submission, 'inspected');
  const settings = submission.gate.quality_check;
  const why = whyNoQualityCheck(inspected, settings);
  if (why) return { quality_skipped: why };

  const ref = { name: `${submission.service_name}-quality`, lease: at.lease };
  const stored = (): Promise<Buffer | undefined> => store.getFile(inspected.artifact, qualityFile(settings.tokens));
  let broken: string | undefined;
  let quality_skipped: string | undefined;
  try {
    const isDone = async (): Promise<boolean> => (await stored()) !== undefined;
    const onResult = (result: unknown): void => void (broken = brokenArtifact.safeParse(result).data?.broken);
    if (!(await isDone())) await runQualityJob(services, submission, at, { ref, isDone, onResult }, attempt);
  } catch (error) {
    if (error instanceof Outage) {
      await records.holds.release(pendingHold(at, 'processor', 'verify'));
      const retrySeconds = Math.min(OUTAGE_SECONDS, services.settings.outage_timeout);
      if (settings.enabled === true || attempt.details.fault_seconds < retrySeconds) throw error;
    } else if (!(error instanceof Refusal)) throw error;
    if (broken) throw new Refusal(`Quality check failed: ${broken}. Submit it with a larger quantization.`);
    // An operator who asks for the check wants no model without it.
    if (settings.enabled === true) throw new Refusal(`${error.message} To do without, set quality_check to auto.`);
    quality_skipped = error.message;
  }
  await removeHeld(services, { kind: 'job', holder: submission.id, ...ref });
  await records.holds.release(pendingHold(at, 'processor', 'verify'));
  if (quality_skipped !== undefined) return { quality_skipped };
  return { quality_check: judgeQuality(quality.parse(JSON.parse(String(await stored()))), settings) };
}

async function runQualityJob(
  services: Services,
  submission: Submission,
  at: ServicePhase,
  job: Pick<Job, 'ref' | 'isDone' | 'onResult'>,
  attempt: Attempt,
): Promise<void> {
  const { records, runtime, settings } = services;
  const inspected = saved(submission, 'inspected');
  await awaitProcessor(services, at, { stage: 'verify', processor: 'shared' }, attempt);
  // One that has begun has taken some of the room already.
  if (sharesMachine(settings) && (await runtime.observe(job.ref)).state === 'absent') {
    await refuseIfNoRoomForQualityCheck(services, inspected);
  }
  await records.phases.hold(at, { kind: 'job', ...job.ref });
  const spec: QualitySpec = {
    artifact: inspected.artifact,
    source: inspected.source,
    hub_access: await hubAccessOf(services, submission),
    base_cache: inspected.source.base && baseCacheOf(settings),
    quantization: quantizationOf(submission),
    store: settings.store,
    ggml_library: await ggmlLibrary(services),
    tokens: submission.gate.quality_check.tokens,
  };
  const tell: Job['tell'] = async (events) => {
    if (events.length > 0) await records.phases.log(at, ...events);
    return true;
  };
  await followJob(services, { ...job, owner: submission.id, program: 'quality', spec, stage: 'verify', tell }, attempt);
}
