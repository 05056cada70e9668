import { whyNoRoom } from '../../domain/capacity/queue.js';
import type { Phase } from '../../domain/submission/run.js';
import type { SignalPayload } from '../../domain/submission/signals.js';
import { saved } from '../../domain/submission/stored.js';
import { slotFor } from '../capacity/claims.js';
import type { ServicePhase } from '../workload/service.js';
import type { Services } from '../support/services.js';
import { manifestOf } from './template.js';

export interface Scale extends ServicePhase, Pick<SignalPayload, 'request_id'> {
  replicas: number;
  actor: string;
  /** Tells this request from every other. */
  key: string;
}

/** Answers the signal `scale`. Its slot grows before its pods do, and shrinks only once they are gone. */
export async function scale(services: Services, request: Scale): Promise<void> {
  const { records, runtime } = services;
  const { replicas, actor, request_id, key } = request;
  const submission = await records.phases.current(request);
  const answer = (outcome: 'applied' | 'unchanged' | 'dropped', message: string): Promise<void> =>
    records.phases.log(request, {
      type: 'signal',
      source: 'slipway',
      key,
      signal: 'scale',
      actor,
      request_id,
      outcome,
      message,
    });
  const counted = `${replicas} ${replicas === 1 ? 'replica' : 'replicas'}`;

  if (submission.sleep !== null) return answer('dropped', 'Cannot scale: it is asleep. Wake it first.');
  const isChange = replicas !== submission.replicas;
  if (isChange && !runtime.scale) return answer('dropped', 'Cannot scale: the local runtime runs one copy of a model.');
  if (isChange) {
    const needs = await slotFor(services, submission, replicas);
    const limits = await services.limits();
    const shortage = await records.phases.resize(request, {
      replicas,
      needs,
      manifest: manifestOf(services, { ...submission, replicas }),
      whyNot: (others) => (replicas > submission.replicas ? whyNoRoom(needs, others, limits) : undefined),
      event: {
        type: 'log',
        level: 'info',
        source: 'engine',
        key: `${key}:begun`,
        vital: true,
        message: `Going from ${submission.replicas} to ${counted}`,
      },
    });
    if (shortage) return answer('dropped', `Cannot scale to ${counted}: that needs ${shortage}.`);
  }
  // Also with no change, which finishes an earlier request that gave up.
  if (runtime.scale) await applyReplicas(services, request, request.lease);
  const hasBegun = await records.phases.hasLogged(request, `${key}:begun`);
  await (hasBegun
    ? answer('applied', `Scaled to ${counted}, as ${actor} asked`)
    : answer('unchanged', `It has ${counted} already.`));
}

/** From the record and not the request, so that an attempt that wakes late undoes no later one. */
async function applyReplicas(services: Services, at: Phase, lease: string): Promise<void> {
  const { records, runtime, temporal } = services;
  for (;;) {
    const submission = await records.phases.current(at);
    const { service_name: name, replicas } = submission;
    await runtime.scale!({ name, lease }, saved(submission, 'manifest'));
    if (await records.phases.settleSlot(at, replicas, await slotFor(services, submission, replicas))) break;
  }
  await temporal.wakeCapacity();
}
