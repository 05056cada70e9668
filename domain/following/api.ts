import { z } from 'zod';
import { labelOf, parseSourceRef } from '../checkpoint/source.js';
import { submissionRequest } from '../submission/request.js';
import { STATUSES } from '../submission/status.js';

export const MAX_FOLLOWS = 20;

export const follow = z.object({
  follow_id: z.string(),
  source: z.string().describe('The folder, S3 prefix or Hub repo'),
  developer_uid: z.string().describe('Whose submissions they are'),
  request: submissionRequest.describe('What each checkpoint is submitted with'),
  status: z.enum(['following', 'stopped']).describe('It stops when the key that it was made with is revoked'),
  created_at: z.iso.datetime(),
  submitted: z.int().describe('How many checkpoints it has submitted'),
  last_checkpoint: z
    .object({ source: z.string(), submission_id: z.string(), status: z.enum(STATUSES), time: z.iso.datetime() })
    .nullable(),
  last_look_at: z.iso.datetime().nullable(),
  last_error: z.string().nullable().describe('Why the last look failed, if it did'),
  waiting: z.array(z.string()).describe('What the last look could not submit yet, and why'),
  missed: z.array(z.string()).describe('The last checkpoints that were deleted before they could be submitted'),
});
export type Follow = z.output<typeof follow>;

/** One spelling for each source, so that a Hub URL and its repo's name are one follow. */
export function followedSourceOf(model: string): string {
  const ref = parseSourceRef(model);
  return ref.type === 'hub' && ref.revision && ref.revision !== 'main' ? `${ref.repo}@${ref.revision}` : labelOf(ref);
}
