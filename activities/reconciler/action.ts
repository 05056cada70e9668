import type { ReclaimedKind } from '../../domain/reconciler/plan.js';

export interface Action {
  /** An imperative, which also tells one action from another. */
  what: string;
  /** The submission that it is for, if it is for one. */
  about?: string;
  /**
   * It trusts the records over the world, so it waits out a pause. An `orphan` also counts toward `max_orphans`.
   * What runs are waiting for has the reason `restore`: only signs of one hold it up.
   */
  holdReason?: 'orphan' | 'records' | 'restore';
  reclaims?: ReclaimedKind;
  /** Seconds, for one that may rightly take long. */
  longest?: number;
  run: () => Promise<unknown>;
}

/** What cannot be while the records and Temporal are whole and belong together. */
export interface Inconsistency {
  /** Once an operator has resumed past it, it causes no further pause. */
  key: string;
  what: string;
  about?: string;
}

export interface Findings {
  actions: Action[];
  inconsistencies: Inconsistency[];
  /** What it sees and will not mend. */
  notes: string[];
}
