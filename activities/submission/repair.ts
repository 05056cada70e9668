import { Refusal } from '../../domain/support/errors.js';
import type { Phase } from '../../domain/submission/run.js';
import { NO_ENGINE } from '../../domain/submission/stored.js';
import type { Attempt } from '../support/attempt.js';
import { killIfHung } from '../workload/hangs.js';
import { digestOf, info, warning } from '../support/log-lines.js';
import { bringUpOrReconvert, ReconversionFailed } from '../checkpoint/reconvert.js';
import { allowOneMoreStart, withLastLines } from '../workload/restarts.js';
import { bringUp, isLoaded, type ServicePhase } from '../workload/service.js';
import type { Services } from '../support/services.js';

export interface Repair extends ServicePhase {
  /** The engine has died so often that one more death ends the deployment. */
  give_up: boolean;
  /** Recent deaths past that number, which only a model in use can have. */
  excess_deaths?: number;
}

const LONGEST_PAUSE_SECONDS = { start: 60, conversion: 3600 };

/** Brings a deployed model's engine back, unless it is asleep. */
export function repair(services: Services, at: Repair, attempt: Attempt): Promise<{ died: boolean }> {
  return whileInUse(services, at, attempt, () => restart(services, at, attempt));
}

/** For a model in use it never gives up. It waits between its tries here, where they add nothing to the workflow's history. */
export async function whileInUse<Result>(
  services: Services,
  at: Omit<Repair, 'give_up'>,
  attempt: Attempt,
  start: () => Promise<Result>,
): Promise<Result> {
  for (;;) {
    try {
      return await start();
    } catch (error) {
      if (!(error instanceof Refusal) || !(await isInUse(services, at))) throw error;
      await backOff(services, at, error, attempt);
    }
  }
}

/** A fault, unlike a refusal, is retried by Temporal, and here for ever. */
export async function reportFault(
  { records }: Services,
  at: Phase,
  { key, message }: { key: string; message: string },
): Promise<void> {
  const { health } = await records.phases.current(at);
  // The key ends in the attempt's number.
  const line = warning('engine', key.replace(/\d+$/, digestOf(message)), message);
  await records.phases.save(at, health === 'unhealthy' ? { health_reason: message } : {}, [line]);
}

/** An engine that `slipway down` stopped has not died. */
async function restart(services: Services, at: Repair, attempt: Attempt): Promise<{ died: boolean }> {
  const { records, runtime, engines } = services;
  const submission = await records.phases.current(at);
  if (submission.sleep !== null) return { died: false };
  const ref = { name: submission.service_name, lease: at.lease };
  let seen = await runtime.observe(ref);
  // The log remembers a death that a lost attempt has dealt with, so that it still counts.
  const death = `died:${attempt.callId}`;
  const died = seen.state === 'exited' || (await records.phases.hasLogged(at, `engine:${death}`));
  const endpoint = submission.health === 'healthy' && seen.state === 'running' && (await runtime.endpoint(ref));
  if (endpoint && seen.state === 'running' && (await isLoaded(services, submission, endpoint, attempt))) {
    // A cluster has started it again by itself, perhaps on another device.
    if (seen.incarnation !== submission.engine_start?.incarnation) await bringUp(services, submission, at, attempt);
    return { died };
  }

  const isFirstTry = attempt.details.retries === 0;
  if (isFirstTry) {
    const key = died ? death : `down:${'incarnation' in seen ? seen.incarnation : ''}`;
    const health =
      seen.state === 'running' ? { ...NO_ENGINE, health_reason: 'Its engine does not answer.' } : NO_ENGINE;
    await records.phases.save(at, submission.health_reason ? {} : health, [
      warning('engine', key, 'The engine does not answer'),
    ]);
  }
  const isReady = await killIfHung(services, { id: submission.id, ref, engine: engines[submission.engine] }, attempt);
  seen = await runtime.observe(ref);
  if (seen.state === 'exited' && at.give_up && isFirstTry) {
    const advice = (await isInUse(services, at)) ? '' : ' Redeploy it to try again.';
    throw await withLastLines(runtime, ref, `The engine keeps dying, and last ${seen.how}.${advice}`);
  }
  // One that was only slow needs no trial request, which would wait behind its users' until the deadline.
  const known = submission.engine_start;
  const wasSlow = isReady && seen.state === 'running' && seen.incarnation === known?.incarnation;
  const { incarnation } = wasSlow ? known : await bringUpOrReconvert(services, submission, at, attempt);
  const back = info('engine', `back:${incarnation}`, 'The engine is back');
  await records.phases.save(at, { health: 'healthy', health_reason: null }, [back]);
  return { died: died || attempt.details.last_handled_exit !== '' };
}

async function backOff(
  services: Services,
  at: Omit<Repair, 'give_up'>,
  refusal: Refusal,
  attempt: Attempt,
): Promise<void> {
  const { records, runtime } = services;
  const { details } = attempt;
  const ref = { name: (await records.phases.current(at)).service_name, lease: at.lease };
  // One that never became ready makes way for the next.
  await runtime.process?.(ref)?.kill();
  const seen = await runtime.observe(ref);
  if (seen.state === 'exited') details.last_handled_exit = seen.incarnation;

  const longest = LONGEST_PAUSE_SECONDS[refusal instanceof ReconversionFailed ? 'conversion' : 'start'];
  const seconds = Math.min(2 ** (details.retries + (at.excess_deaths ?? 0)), longest);
  const health_reason = `It is in use, so it is tried again, with pauses of up to ${longest} s. ${refusal.message}`;
  // Its last lines have the time in them.
  const key = `fails:${attempt.callId}:${digestOf(refusal.message.split('\n')[0]!)}`;
  await records.phases.save(at, { health: 'unhealthy', health_reason }, [warning('engine', key, health_reason)]);
  details.retries++;
  allowOneMoreStart(details);
  await attempt.sleep(seconds * 1000);
}

async function isInUse({ records }: Services, { submission_id }: Phase): Promise<boolean> {
  return (await records.holds.find({ kind: 'model', name: submission_id })).length > 0;
}
