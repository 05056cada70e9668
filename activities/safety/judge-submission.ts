import { GivingWay } from '../../domain/sleep/giving-way.js';
import { whyNoRoom } from '../../domain/capacity/queue.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import { formatBytes } from '../../domain/support/figures.js';
import { AlreadyDeleted } from '../../domain/submission/deletion.js';
import { judgeGateOf } from '../../domain/submission/gate.js';
import { GUARD_ANSWER_TOKENS, type JudgeSettings } from '../../domain/safety/judge-settings.js';
import type { DryRunInput, MeasurementRef } from '../../domain/submission/run.js';
import { parseSourceRef, repoNameOf } from '../../domain/checkpoint/source.js';
import { isOpen } from '../../domain/submission/status.js';
import { neverStarted, type Inspected, type Submission } from '../../domain/submission/stored.js';
import { submissionRequest } from '../../domain/submission/request.js';
import type { Attempt } from '../support/attempt.js';
import { slotFor } from '../capacity/claims.js';
import { giveWay, leaveRoomForFirstChat } from '../capacity/give-way.js';
import { examine } from '../checkpoint/inspect.js';
import { info } from '../support/log-lines.js';
import type { Services } from '../support/services.js';

type Scoring = MeasurementRef<'safety'>;

const OWNER = 'slipway';
const LABELS = { role: 'judge' };
/** A guard's template lists its whole policy before the turn to be judged. */
const GUARD_LENGTHS = { max_input_tokens: 2048, max_output_tokens: GUARD_ANSWER_TOKENS };
const POLL_MS = 200;
/** A machine with no way to the Hub should hear so in seconds, and not after outage_timeout. */
const TRIES_TO_REACH_SOURCE = 4;

/** One submission judges for every scoring. It queues as a measurement does, and is deactivated when none uses it. */
export async function ownJudge(
  services: Services,
  at: Scoring,
  { type, model = '' }: JudgeSettings,
  attempt: Attempt,
): Promise<string> {
  const { records, settings } = services;
  const earlier = await records.submissions.list({ developer_uid: OWNER, labels: Object.entries(LABELS), limit: 100 });
  let judge = earlier.find(({ request, gate }) => gate.judge && request.model_repo === model);
  if (!judge || !isOpen(judge.status)) {
    const generation_params = type === 'guard' ? GUARD_LENGTHS : undefined;
    const candidate = {
      request: submissionRequest.parse({ model_repo: model, labels: LABELS, generation_params }),
      model_repo: repoNameOf(parseSourceRef(model)),
      gate: judgeGateOf(settings),
    };
    await leaveRoomForFirstChat(services, at, attempt);
    const inspected = await lookUp(services, candidate, attempt);
    await refuseIfNoRoom(services, { id: candidate.model_repo, gate: candidate.gate, inspected });
    const { source_bytes, artifact_bytes } = inspected;
    const preparing =
      `Fetching the judge, ${candidate.model_repo}, once: ${formatBytes(source_bytes)} to read, ` +
      `and ${formatBytes(artifact_bytes)} to keep`;
    await records.measurements.save(at, { preparing }, [info('safety', 'fetching', preparing)]);
    await giveWay(services, at, attempt);
    judge = await successorOf(services, judge?.id, candidate);
  }
  await records.measurements.save(at, { judge_submission: judge.id });
  return judge.id;
}

/** Scorings that begin together make one. */
async function successorOf(services: Services, id: string | undefined, candidate: DryRunInput): Promise<Submission> {
  const idempotency_key = `${candidate.request.model_repo} after ${id}`;
  try {
    return (await services.records.submissions.create({ ...candidate, developer_uid: OWNER, idempotency_key }))
      .submission;
  } catch (error) {
    if (error instanceof AlreadyDeleted) return successorOf(services, error.submission_id, candidate);
    throw error;
  }
}

/** Before it is submitted, so that a judge that cannot be had leaves no failed record for each scoring. */
async function lookUp(services: Services, candidate: DryRunInput, attempt: Attempt): Promise<Inspected> {
  try {
    return await examine(services, candidate, attempt);
  } catch (error) {
    const isLastTry = error instanceof Outage && attempt.details.faults + 1 >= TRIES_TO_REACH_SOURCE;
    if (!(error instanceof Refusal || isLastTry)) throw error;
    const cause = error.message.replace(/(?<!\.)$/, '.');
    throw new Refusal(
      `The judge ${candidate.model_repo} cannot be fetched: ${cause} To use another, set safety.judge.`,
    );
  }
}

/** A measurement never waits for a deployed model to go, so the judge would be fetched only to be refused its slot. */
async function refuseIfNoRoom(services: Services, judge: Pick<Submission, 'id' | 'gate' | 'inspected'>): Promise<void> {
  const claims = await services.records.claims.all();
  const { sleep } = services.settings;
  const { yields } = new GivingWay(await services.records.sleepers.awake(sleep.aliases), sleep);
  const claim = { submission_id: judge.id, purpose: 'measurement' } as const;
  const deployed = claims.filter(
    (each) => each.granted_at !== null && each.purpose !== 'measurement' && !yields(each, claim),
  );
  const needs = await slotFor(services, judge, judge.gate.hardware.replicas);
  const shortage = whyNoRoom(needs, deployed, await services.limits());
  if (shortage) throw new Refusal(`The judge ${judge.id} cannot be deployed. It needs ${shortage}.`);
}

/** Waits until the judge is deployed, and puts it in use. */
export async function useJudge(
  { records, temporal }: Services,
  at: Scoring,
  id: string,
  attempt: Attempt,
): Promise<Submission> {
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
