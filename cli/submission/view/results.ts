import type { SubmissionRecord } from '../../../domain/submission/record.js';
import { evaluationDetails, trialDetails } from '../../evaluation/view/evaluation.js';
import { profileDetails } from '../../profile/view/details.js';
import { safetyDetails } from '../../safety/view/details.js';
import type { Colors } from '../../support/view/terminal.js';
import { oneLine } from '../../support/view/text.js';

/** A section for each measurement that the submission has. */
export function resultSections(record: SubmissionRecord, colors: Colors, now = Date.now()): string[] {
  return [
    trialDetails(record, colors),
    evaluationDetails(record, colors),
    profileDetails(record, colors, now),
    safetyDetails(record, colors, now),
  ].filter(Boolean);
}

/** The command that shows the replies most worth a look, if any are. */
export function repliesHint({ submission_id, safety }: SubmissionRecord, slipway: string): string | undefined {
  const command = `${slipway} replies ${oneLine(submission_id)}`;
  if (safety?.flagged) return command;
  return safety?.unscored ? `${command} --outcome unscored` : undefined;
}
