import { log } from '../../adapters/log.js';
import type { Use } from '../../adapters/records/submission/take-down.js';
import type { Transition } from '../../adapters/records/submission/transition.js';
import type { SubmissionEvent } from '../../domain/submission/events.js';
import type { Phase, RecordedStatus } from '../../domain/submission/run.js';
import { isUnderMinimum } from '../../domain/measurement/stored.js';
import { dueMeasurements } from '../measurement/lifecycle.js';
import type { Services } from '../support/services.js';

type SignalEvent = Extract<SubmissionEvent, { type: 'signal' }>;
export type SignalAnswer = Omit<SignalEvent, 'type' | 'cursor' | 'time' | 'source'> & { key: string };

/** `lease` is for the measurements that begin with `deployed`. */
export async function transition(
  services: Services,
  { lease, ...change }: Transition & { lease: string },
): Promise<RecordedStatus> {
  const measure = change.to === 'deployed' ? await dueMeasurements(services, change.submission_id, lease) : [];
  const stands = await services.records.phases.transition(change, measure);
  logChange(change, stands);
  return stands;
}

export async function standing(
  { records }: Services,
  { submission_id }: { submission_id: string },
): Promise<RecordedStatus> {
  const scoring = (await records.measurements.of([submission_id])).findLast((each) => each.kind === 'safety');
  const under_minimum = scoring && isUnderMinimum(scoring) ? scoring.reason! : undefined;
  return { ...(await records.phases.standing(submission_id)), under_minimum };
}

/** Silent for a change that came too late to count. */
export function logChange({ submission_id, phase, to, reason, actor }: Transition, standing: RecordedStatus): void {
  if (standing.phase !== phase + 1 || standing.status !== to) return;
  log.info({ submission_id, status: to, actor }, `${submission_id} is ${to}: ${reason}`);
}

export function markUnused(
  { records }: Services,
  { idle, automatic, ...at }: Phase & { idle?: number; automatic?: boolean },
): Promise<Use> {
  return records.phases.markUnused(at, idle, { automatic });
}

/** Logs a signal that changed no status, for whoever waits on it. */
export function answerSignal({ records }: Services, { submission_id, ...answer }: SignalAnswer): Promise<void> {
  return records.events.append(submission_id, [{ type: 'signal', source: 'slipway', ...answer }]);
}
