import { Refusal } from '../domain/errors.js';
import type { Attempt } from './attempt.js';
import { info, warning } from './lines.js';
import { withLastLines } from './restarts.js';
import { bringUp, isLoaded, type ServicePhase } from './service.js';
import type { Services } from './services.js';

export interface Repair extends ServicePhase {
  /** The engine has died so often that one more death ends the deployment. */
  give_up: boolean;
}

/** Brings a deployed model's engine back. For a model in use it never gives up: the reconciler asks again. */
export async function repair(services: Services, at: Repair, attempt: Attempt): Promise<{ died: boolean }> {
  const inUse = (await services.records.holds.find({ kind: 'model', name: at.submission_id })).length > 0;
  try {
    return await restart(services, { ...at, give_up: at.give_up && !inUse }, attempt);
  } catch (error) {
    if (inUse && error instanceof Refusal) return { died: true };
    throw error;
  }
}

/** An engine that `slipway down` stopped has not died. */
async function restart(services: Services, at: Repair, attempt: Attempt): Promise<{ died: boolean }> {
  const { records, runtime } = services;
  const submission = await records.phases.current(at);
  const ref = { name: submission.service_name, lease: at.lease };
  const seen = await runtime.observe(ref);
  // The log remembers a death that a lost attempt has dealt with, so that it still counts.
  const death = `died:${attempt.callId}`;
  const died = seen.state === 'exited' || (await records.phases.hasLogged(at, `engine:${death}`));
  const endpoint = submission.health === 'healthy' && seen.state === 'running' && (await runtime.endpoint(ref));
  if (endpoint && (await isLoaded(services, submission, endpoint, attempt))) {
    // A cluster has started it again by itself, perhaps on another device.
    if (seen.incarnation !== submission.engine_start?.incarnation) await bringUp(services, submission, at, attempt);
    return { died };
  }

  if (seen.state === 'exited' && at.give_up) {
    throw await withLastLines(runtime, ref, `The engine keeps dying, and last ${seen.how}. Redeploy it to try again.`);
  }
  const key = died ? death : `down:${'incarnation' in seen ? seen.incarnation : ''}`;
  await records.phases.save(at, { health: 'unhealthy' }, [warning('engine', key, 'The engine does not answer')]);
  const { incarnation } = await bringUp(services, submission, at, attempt);
  await records.phases.save(at, { health: 'healthy' }, [info('engine', `back:${incarnation}`, 'The engine is back')]);
  return { died: died || attempt.ledger.buried !== '' };
}
