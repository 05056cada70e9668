import type { ReconcilerPlan } from '../../domain/reconciler/plan.js';
import { RECONCILER_RUN_SECONDS } from '../../domain/support/temporal-names.js';
import { activities } from '../support/activities.js';

/** One run of the reconciler. Its result lists what it did and what it would not do. */
export function reconciler(): Promise<{ notes: string[] }> {
  return activities('Compare the records with the world').reconcile({ seconds: RECONCILER_RUN_SECONDS });
}

/** What a pass would do now. It does none of it. */
export function reconcilerDryRun(): Promise<ReconcilerPlan> {
  return activities('Compare the records with the world, and change nothing').planReconciliation({});
}
