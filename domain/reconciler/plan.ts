import { z } from 'zod';
import { pause } from '../arena/api.js';

/** What the reconciler takes back. A `submission` is all that one held when its workflow ended early. */
export const RECLAIMED_KINDS = ['submission', 'job', 'processor', 'orphan', 'artifact', 'upload'] as const;
export type ReclaimedKind = (typeof RECLAIMED_KINDS)[number];

export const reconcilerPlan = z.object({
  would_do: z.array(z.string()),
  held_back: z.array(z.string()).describe('By a pause, or because there are many orphans at once'),
  notes: z.array(z.string()).describe('What it sees and will not mend'),
  paused: pause.nullable(),
});
export type ReconcilerPlan = z.output<typeof reconcilerPlan>;
