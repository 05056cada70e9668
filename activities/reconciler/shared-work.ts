import { artifactOfConversion, CAPACITY_WORKFLOW } from '../../domain/support/temporal-names.js';
import type { Survey } from './survey.js';

export async function compareQueue({
  services: { records, temporal },
  holds,
  stateOf,
  actions,
}: Survey): Promise<void> {
  // A submission's own turns end with its clean-up, and a measurement's with its parent's.
  for (const hold of holds.filter(({ kind, holder }) => kind === 'processor' && artifactOfConversion(holder))) {
    if ((await stateOf(hold.holder)) === 'running') continue;
    const run = (): Promise<void> => records.holds.release(hold);
    actions.push({ what: `take the processor from ${hold.holder}`, reclaims: 'processor', run });
  }
  if ((await records.claims.waiting()).length > 0 && (await stateOf(CAPACITY_WORKFLOW)) !== 'running') {
    actions.push({ what: 'start the capacity workflow', run: () => temporal.wakeCapacity() });
  }
}

export async function compareBattleRuns({ services: { records, temporal }, stateOf, actions }: Survey): Promise<void> {
  for (const { run_id, judged, skipped } of await records.battleRuns.list({ status: 'running' })) {
    const state = await stateOf(run_id);
    if (state === 'running') continue;
    actions.push(
      state === 'missing' && judged + skipped === 0
        ? { what: `start ${run_id}`, run: () => temporal.startBattleRun(run_id) }
        : {
            what: `end ${run_id}`,
            run: () => records.battleRuns.end(run_id, 'failed', 'Its workflow ended early in Temporal'),
          },
    );
  }
}
