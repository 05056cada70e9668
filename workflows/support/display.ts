import { defineSearchAttributeKey } from '@temporalio/common';
import { setCurrentDetails, upsertSearchAttributes } from '@temporalio/workflow';
import type { SubmissionState } from '../../domain/submission/run.js';
import type { Status } from '../../domain/submission/status.js';
import { SEARCH_ATTRIBUTES } from '../../domain/support/temporal-names.js';
import { activities } from './activities.js';

const STATUS = defineSearchAttributeKey(SEARCH_ATTRIBUTES.status, 'KEYWORD');

const NEXT_STEPS: Partial<Record<Status, string>> = {
  pending: 'Signal `cancel` or `teardown` to stop it.',
  deployed:
    'Signal `deactivate` to free its engine, `teardown` to remove it for good, or `profile` or `score` to measure it again.',
  inactive: 'Signal `redeploy` to bring it back, or `teardown` to remove it for good.',
};

/** Sets "Current Details" in Temporal's UI. `now` may hold users' text, which must not turn into Markdown. */
export function show({ status, reason }: SubmissionState, now: string = reason): void {
  const text = now.replace(/[!-/:-@[-`{-~]/g, '\\$&').replace(/\s*\n\s*/g, '  \n');
  setCurrentDetails([`**${status}**`, text, NEXT_STEPS[status] ?? 'It holds nothing.'].join('\n\n'));
}

/** The activities, with `label` as a child workflow's "Current Details" too. */
export function step(label: string): ReturnType<typeof activities> {
  setCurrentDetails(label);
  return activities(label);
}

export function indexStatus(status: Status): void {
  upsertSearchAttributes([{ key: STATUS, value: status }]);
}
