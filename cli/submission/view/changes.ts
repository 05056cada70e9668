import type { SubmissionRecord } from '../../../client/api.js';
import { differencesOf } from '../../../domain/submission/resubmission.js';
import { oneLine } from '../../support/view/text.js';

/** How a resubmission's request differs from the earlier one's. */
export function changesText(earlier: SubmissionRecord, record: SubmissionRecord): string {
  const shown = (value: unknown): string => JSON.stringify(value) ?? 'unset';
  const lines = differencesOf(earlier.request, record.request).map(
    ({ key, from, to }) => `  ${oneLine(`${key}: ${shown(from)} → ${shown(to)}`)}`,
  );
  const id = oneLine(earlier.submission_id);
  return lines.length === 0 ? `The request is the same as for ${id}.` : [`Changed from ${id}:`, ...lines].join('\n');
}
