import { CancellationScope } from '@temporalio/workflow';
import type { RunRef } from '../../activities/arena/battles.js';
import { activities } from '../support/activities.js';
import { cancellationIn, verdictOf } from '../support/failures.js';

/** One look at the standings. Its result lists what it did, or would have done. */
export function arenaReview(): Promise<{ notes: string[] }> {
  return activities('Retire and promote on the evidence').reviewModels(undefined);
}

/** Battles that a model judges. Each is saved as it ends. */
export async function battleRun(run: RunRef): Promise<void> {
  let cancellation: Error | undefined;
  const verdict = await activities('Fight and judge the battles')
    .fightBattles(run)
    .catch((error: unknown) => {
      cancellation = cancellationIn(error);
      return verdictOf(error);
    });
  const end = cancellation
    ? { status: 'cancelled' as const }
    : verdict.ok
      ? { status: 'done' as const }
      : { status: 'failed' as const, reason: verdict.reason };
  await CancellationScope.nonCancellable(() =>
    activities(`Record the run as ${end.status}`).endBattleRun({ ...run, ...end }),
  );
  if (cancellation) throw cancellation;
}
