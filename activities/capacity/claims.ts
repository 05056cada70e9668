import { availableParallelism } from 'node:os';
import type { ClaimKind } from '../../adapters/records/capacity/claims.js';
import type { Hold, HoldTag } from '../../adapters/records/database/tables.js';
import {
  FRONT_OF_QUEUE,
  grantProcessor,
  grantSlots,
  type Amounts,
  type ResourceRequest,
} from '../../domain/capacity/queue.js';
import { Refusal } from '../../domain/support/errors.js';
import { containerMemory, needsOf } from '../../domain/capacity/hardware.js';
import { deploysItself } from '../../domain/safety/judge-settings.js';
import type { MeasurementRef, Phase } from '../../domain/submission/run.js';
import type { Stage } from '../../domain/submission/status.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import { measurementName } from '../../domain/support/temporal-names.js';
import { sharesMachine } from '../../domain/workload/runtimes.js';
import type { Attempt } from '../support/attempt.js';
import { isWanted } from '../measurement/lifecycle.js';
import { rewardModelOf, useRewardModel } from '../inference/reward.js';
import { RoomMaker } from '../sleep/room-maker.js';
import type { Services } from '../support/services.js';

const GRANT_POLL_MS = 50;
/** So that the workflow can continue as new while someone waits for days. */
const LONGEST_CALL_SECONDS = 300;
const MAX_WAIT_POLL_MS = 250;
const MOST_CONVERSIONS = Math.max(4, availableParallelism() / 2);

/** Locally, all work competes for one processor. In a cluster, only work on the same copy of a model does. */
export function sharesProcessor({ settings }: Services): boolean {
  return sharesMachine(settings);
}

/** Grants whatever can be granted, for as long as anyone waits. */
export async function grantClaims(services: Services, _: object, attempt: Attempt): Promise<{ waiting: boolean }> {
  const { records, settings } = services;
  const limits = await services.limits();
  const roomMaker = new RoomMaker(services, attempt);
  for (;;) {
    const began = Date.now();
    const givingWay = await roomMaker.look();
    const promotedBefore = began - settings.capacity.promote_after * 1000;
    const waiting = await records.claims.decide((kind, claims, turns) => {
      const queue = { claims, turns, promotedBefore };
      return kind === 'slot'
        ? grantSlots(queue, limits, givingWay.yields)
        : grantProcessor(queue, sharesProcessor(services) ? 'machine' : 'model', MOST_CONVERSIONS);
    });
    if (waiting) await roomMaker.makeRoom(givingWay, limits);
    if (!waiting || attempt.seconds() > LONGEST_CALL_SECONDS) return { waiting };
    // A long queue takes longer to decide, and must leave time for the work.
    await attempt.sleep(Math.max(GRANT_POLL_MS, Math.min(4 * (Date.now() - began), 1000)));
  }
}

/** Waits, with no deadline, for a claim that has been requested. One that can never be granted is a refusal. */
export async function untilGranted({ records, temporal }: Services, hold: Hold, attempt: Attempt): Promise<void> {
  await temporal.wakeCapacity();
  for (let polls = 0, place = 0; ; polls++) {
    const claim = await records.claims.get(hold);
    if (!claim) throw new Error(`The claim of ${hold.holder} has left the queue`);
    if (claim.granted_at !== null) return;
    if (claim.refusal !== null) throw new Refusal(claim.refusal);
    // Whoever has just moved up may be next, and whoever is far back will not be.
    if (place !== (claim.place ?? 0)) {
      polls = 0;
      place = claim.place ?? 0;
    }
    await attempt.sleep(place > FRONT_OF_QUEUE ? Math.min(25 * place, 2000) : Math.min(10 + polls, MAX_WAIT_POLL_MS));
  }
}

/** The slot stays the submission's until its service is gone. */
export async function awaitSlot(services: Services, at: Phase, attempt: Attempt): Promise<object> {
  const submission = await services.records.phases.current(at);
  // First, or it might take the slot that its reward model waits for.
  await useRewardModel(services, at, submission, attempt);
  await rewardModelOf(services, submission, attempt);
  const needs = await slotFor(services, submission, submission.replicas);
  await claimFor(services, at, submission, { stage: 'deploy', needs, processor: null }, attempt);
  return {};
}

/** For a pending submission. The turn ends when it is released, or when the status changes. */
export async function awaitProcessor(
  services: Services,
  at: Phase,
  { stage, processor }: Pick<ResourceRequest, 'stage' | 'processor'>,
  attempt: Attempt,
): Promise<void> {
  if (!sharesProcessor(services)) return;
  return claimFor(services, at, await services.records.phases.current(at), { stage, processor, needs: {} }, attempt);
}

/** For a profile or scoring: a turn on the processor or, with null, a slot for a copy of its model. */
export async function claimForMeasurement(
  services: Services,
  at: MeasurementRef,
  submission: Submission,
  processor: ResourceRequest['processor'],
  attempt: Attempt,
): Promise<void> {
  const hold = measurementHold(at, processor ? 'processor' : 'slot');
  const request = {
    stage: at.kind,
    purpose: 'measurement',
    needs: processor ? {} : await slotFor(services, submission, 1),
    processor,
  } as const;
  await services.records.measurements.claim(at, hold, { ...ownerOf(submission), ...request });
  await untilGranted(services, hold, attempt);
}

export function pendingHold({ submission_id, phase }: Phase, kind: ClaimKind, stage: Stage): Hold {
  const phaseTag: HoldTag = String(phase);
  return { kind, name: stage, holder: submission_id, lease: phaseTag };
}

export function measurementHold(at: MeasurementRef, kind: ClaimKind): Hold {
  return { kind, name: at.kind, holder: measurementName(at), lease: at.lease };
}

export function ownerOf({ id, developer_uid }: Submission): Pick<ResourceRequest, 'submission_id' | 'developer_uid'> {
  return { submission_id: id, developer_uid };
}

async function claimFor(
  services: Services,
  at: Phase,
  submission: Submission,
  request: { stage: Stage } & Pick<ResourceRequest, 'needs' | 'processor'>,
  attempt: Attempt,
): Promise<void> {
  const hold = pendingHold(at, request.processor ? 'processor' : 'slot', request.stage);
  await services.records.phases.claim(at, hold, {
    ...ownerOf(submission),
    ...request,
    purpose: purposeOf(services, submission),
  });
  await untilGranted(services, hold, attempt);
}

export async function slotFor(
  services: Services,
  submission: Pick<Submission, 'id' | 'gate' | 'inspected'>,
  replicas: number,
): Promise<Amounts> {
  const { hardware } = submission.gate;
  const { memory } = saved(submission, 'inspected');
  const each = sharesMachine(services.settings) ? memory.total : containerMemory(hardware, memory);
  return needsOf(hardware, each, replicas, await services.limits());
}

function purposeOf({ settings }: Services, submission: Submission): ResourceRequest['purpose'] {
  const { gate, request, deployment, inspected } = submission;
  if (gate.judge) return 'measurement';
  if (!request.evaluate_only || deployment > 1) return 'deployment';
  const isScored = isWanted('safety', request, settings) && !inspected?.model.scoring;
  return isScored && deploysItself(settings.safety.judge) ? 'judged' : 'evaluation';
}
