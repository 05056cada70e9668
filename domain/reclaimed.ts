/** What the reconciler takes back. A `submission` is all that one held when its workflow ended early. */
export const RECLAIMED_KINDS = ['submission', 'job', 'processor', 'orphan', 'artifact'] as const;
export type ReclaimedKind = (typeof RECLAIMED_KINDS)[number];
