import { CancellationScope } from '@temporalio/workflow';
import type { ComparisonRef } from '../../activities/evaluation/comparison.js';
import type { MeasurementRef, MeasurementResult } from '../../domain/submission/run.js';
import { failed, measuring } from '../measurement/lifecycle.js';
import { step } from '../support/display.js';
import { cancellationIn, verdictOf } from '../support/failures.js';

/** Has a deployed model answer its users' examples, and scores the answers. Each is saved as it comes. */
export function evaluation(at: MeasurementRef<'evaluation'>): Promise<MeasurementResult> {
  return measuring(at, async () => {
    const result = await step('Get and score the answers').evaluateModel(at);
    return result.ok ? { outcome: result.outcome, reason: result.reason } : failed(result);
  });
}

/** Evaluates models on the same examples until the evidence is in, and leaves only the winner deployed. */
export async function comparison(at: ComparisonRef): Promise<void> {
  let cancellation: Error | undefined;
  const verdict = await step('Evaluate the models')
    .compareModels(at)
    .catch((error: unknown) => {
      cancellation = cancellationIn(error);
      return verdictOf(error);
    });
  const end = cancellation
    ? ({ status: 'cancelled', reason: 'It was cancelled' } as const)
    : verdict.ok
      ? ({ status: 'done', reason: null } as const)
      : ({ status: 'failed', reason: verdict.reason } as const);
  await CancellationScope.nonCancellable(() =>
    step(`Clean up, and record it as ${end.status}`).endComparison({ ...at, ...end }),
  );
  if (cancellation) throw cancellation;
  if (verdict.ok) await step('Profile and score the winner').measureWinner(at);
}
