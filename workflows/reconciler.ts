import { RECONCILER_SHIFT_SECONDS } from '../domain/temporal-names.js';
import { labelled } from './activities.js';

/** One shift of the reconciler. Its result lists what it did and what it would not do. */
export function reconciler(): Promise<{ notes: string[] }> {
  return labelled('Compare the records with the world').reconcile({ seconds: RECONCILER_SHIFT_SECONDS });
}
