import type { SubmissionRecord, Waiting } from '../../../domain/submission/record.js';
import type { Stage } from '../../../domain/submission/status.js';
import { oneLine } from '../../support/view/text.js';

export function waitingOf({ waiting }: SubmissionRecord, stage: Stage): Waiting | undefined {
  return waiting.find((each) => each.stage === stage);
}

export function queueText({ place, waits_for }: Waiting): string {
  const why = `waiting for ${waits_for.split('\n').map(oneLine).join(' ')}`;
  return place === null ? why : `place ${place} in the queue, ${why}`;
}
