import type { MeasurementRef, MeasurementResult } from '../../domain/submission/run.js';
import { step } from '../support/display.js';
import { failed, measuring } from '../measurement/lifecycle.js';

/** Has a deployed model answer a set of conversations, and a judge say how many replies are family-friendly. */
export function safety(at: MeasurementRef<'safety'>): Promise<MeasurementResult> {
  return measuring(at, async () => {
    const planned = await step('Read the conversations').planScoring(at);
    if (!planned.ok) return failed(planned);
    if (planned.skipped !== undefined) return { outcome: 'skipped', reason: planned.skipped };

    const scored = await step('Get and judge the replies').scoreReplies(at);
    return scored.ok
      ? { outcome: scored.outcome, reason: scored.reason, under_minimum: scored.under_minimum }
      : failed(scored);
  });
}
