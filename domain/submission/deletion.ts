import { z } from 'zod';
import { Refusal } from '../support/errors.js';

export const deletionReceipt = z.object({
  submission_id: z.string(),
  outcome: z.enum(['deleted', 'unchanged']).describe('`unchanged` if it had been deleted before'),
  deleted_at: z.iso.datetime(),
  deleted_by: z.string(),
  also_deleted: z.array(z.string()).describe('The trials, comparisons and runs of battles that went with it'),
});
export type DeletionReceipt = z.output<typeof deletionReceipt>;

/** The workflows whose histories are still to be deleted. */
export interface LeftInTemporal {
  /** Tells its own workflow from one that another database began under the same id. */
  submitted_at: string;
  /** Those of its comparisons, runs of battles and webhooks. */
  workflows: string[];
  /** If nobody else held it. */
  artifact?: string;
}

/** The idempotency key made a submission that has since been deleted, and so makes none again. */
export class AlreadyDeleted extends Refusal {
  override readonly name = 'AlreadyDeleted';

  constructor(readonly submission_id: string) {
    super(`That idempotency key made ${submission_id}, which has been deleted. Use a new key.`);
  }
}
