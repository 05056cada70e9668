import type { Signal } from '../../domain/submission/signals.js';

/** Slipway's signals, and what a person can do in Temporal's UI to a submission's workflow or to one that serves it. */
export type Operation =
  Signal | 'Cancel' | 'Terminate' | 'Terminate a child' | 'Terminate a conversion' | 'Terminate capacity';

export interface Order {
  operation: Operation;
  /** Sent as a signal's reason. */
  note: string;
  /** One that is not may have arrived all the same. */
  acknowledged: boolean;
  request_id?: string;
}

export interface Entry {
  /** Its idempotency key, and its label `entry`. */
  key: string;
  /** Once it is acknowledged. */
  id?: string;
  /** For a checkpoint that cannot work: what its refusal must say. */
  refusal?: RegExp;
  evaluate_only?: boolean;
  orders: Order[];
}

/** What the run itself did, which the checker holds Slipway's records against. */
export interface Ledger {
  entries: Entry[];
  /** `submission` is whose engine or job was hit, and `artifact` whose conversion. */
  faults: { kind: string; submission?: string; artifact?: string }[];
}
