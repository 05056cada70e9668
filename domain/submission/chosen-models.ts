import { z } from 'zod';
import type { Inspection } from '../checkpoint/inspection.js';
import { labelOf, parseSourceRef, pathOf } from '../checkpoint/source.js';
import { progressLabelOf } from '../checkpoint/training-run.js';
import { MAX_LABELS, type SubmissionRequest } from './request.js';

export const MAX_BATCH = 1000;

/** What to submit from a trainer's output folder. */
export const chosenModels = z.object({
  models: z
    .array(z.object({ model_repo: z.string(), labels: z.record(z.string(), z.string()) }))
    .describe('In order of step, with the final model last'),
  notes: z.array(z.string()).describe('What was left out, and why'),
});
export type ChosenModels = z.output<typeof chosenModels>;

/**
 * Labels a checkpoint with its step, unless the request has such a label. A resubmission with another source loses the
 * label that its `earlier` source gave it.
 */
export function withProgressLabel(request: SubmissionRequest, earlier?: SubmissionRequest): SubmissionRequest {
  if (earlier?.model_repo === request.model_repo) return request;
  const stale = earlier ? labelFor(earlier) : {};
  const given = Object.entries(request.labels ?? {}).filter(([key, value]) => stale[key] !== value);
  const labels = { ...(given.length < MAX_LABELS && labelFor(request)), ...Object.fromEntries(given) };
  return request.labels || Object.keys(labels).length > 0 ? { ...request, labels } : request;
}

/** The request as if it had named the model that `inspect` took from a trainer's output folder. */
export function withChoice(submission: {
  request: SubmissionRequest;
  inspected: Inspection | null;
}): SubmissionRequest {
  const { request, inspected } = submission;
  return inspected?.choice ? withProgressLabel({ ...request, model_repo: labelOf(inspected.source.ref) }) : request;
}

function labelFor({ model_repo }: SubmissionRequest): Record<string, string> {
  const source = parseSourceRef(model_repo);
  return source.type === 'hub' ? {} : progressLabelOf(source.type === 'upload' ? source.name : pathOf(source));
}
