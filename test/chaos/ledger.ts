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
  /** A comparison submitted it, and may deactivate and redeploy it. */
  compared?: boolean;
  /** From when its deletion was asked for, and whether that was acknowledged. */
  deleted?: boolean;
  orders: Order[];
}

/** How a user cuts a comparison or a rollout short. */
export type Ending = 'cancel' | 'promote' | 'abort' | 'Cancel' | 'Terminate';

/** A comparison or a rollout that was acknowledged. */
export interface Trial {
  id: string;
  /** Each may have arrived even if it was not acknowledged. */
  endings: Ending[];
}

/** What the run itself did, which the checker holds Slipway's records against. */
export class Ledger {
  readonly entries: Entry[] = [];
  readonly comparisons: Trial[] = [];
  readonly rollouts: Trial[] = [];
  /** `submission` is whose engine or job was ended, and `artifact` whose conversion. */
  readonly faults: { kind: string; name: string; time: number; submission?: string; artifact?: string }[] = [];
  /** What users were told that cannot be right. */
  readonly violations = new Set<string>();
}
