import type { SubmissionRecord, Waiting } from '../../domain/record.js';
import type { Stage } from '../../domain/status.js';
import { oneLine } from './text.js';

export function waitingOf({ waiting }: SubmissionRecord, stage: Stage): Waiting | undefined {
  return waiting.find((each) => each.stage === stage);
}

export function queueText({ place, waits_for }: Waiting): string {
  return `place ${place} in the queue, waiting for ${oneLine(waits_for)}`;
}
