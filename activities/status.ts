import type { Transition } from '../adapters/records/phases.js';
import type { SubmissionEvent } from '../domain/events.js';
import type { Standing } from '../domain/run.js';
import type { Services } from './services.js';

type SignalEvent = Extract<SubmissionEvent, { type: 'signal' }>;
export type SignalAnswer = Omit<SignalEvent, 'type' | 'cursor' | 'time' | 'source'> & { key: string };

export function transition({ records }: Services, change: Transition): Promise<Standing> {
  return records.phases.transition(change);
}

/** Logs a signal that changed nothing, for whoever waits on it. */
export function answerSignal({ records }: Services, { submission_id, ...answer }: SignalAnswer): Promise<void> {
  return records.events.append(submission_id, [{ type: 'signal', source: 'slipway', ...answer }]);
}
