import type { ReconcilerPlan } from '../../domain/reconciler/plan.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';
import type { Action, Findings } from './action.js';
import { compareArtifacts } from './artifacts.js';
import { compareDeletions } from './deletions.js';
import { compareComparisons, compareTrials } from './evaluations.js';
import { compareFollows } from './follows.js';
import { compareBattleRuns, compareQueue } from './shared-work.js';
import { compareRollouts } from './rollouts.js';
import { compareSleep } from './sleep.js';
import { compareSubmissions } from './submissions.js';
import { survey } from './survey.js';
import { compareUploads } from './uploads.js';
import { findHangs, findWrites } from './watchdog.js';
import { compareEngines, compareWorkloads } from './workloads.js';

export interface Plan extends Findings {
  heldBack: Action[];
  paused: ReconcilerPlan['paused'];
  submissions: number;
}

const COMPARISONS = [
  compareSubmissions,
  compareEngines,
  compareSleep,
  findHangs,
  findWrites,
  compareWorkloads,
  compareQueue,
  compareBattleRuns,
  compareComparisons,
  compareRollouts,
  compareTrials,
  compareFollows,
  compareArtifacts,
  compareUploads,
  compareDeletions,
];

/** Only reads, and throws if it cannot, so that a pass that cannot see does nothing. */
export async function plan(services: Services, attempt: Attempt): Promise<Plan> {
  const { records, settings } = services;
  const found = await survey(services, attempt);
  for (const compare of COMPARISONS) await compare(found);
  const { actions, notes } = found;
  const inconsistencies = await records.pause.unknownAmong(found.inconsistencies);
  const paused = await records.pause.get();

  const { max_orphans } = settings.reconciler;
  const orphans = actions.filter(({ holdReason }) => holdReason === 'orphan').length;
  if (orphans > max_orphans) {
    notes.push(
      `Found ${orphans} orphans at once, and left them all. Check that the database and the Temporal namespace are ` +
        `the right ones. If they are, raise reconciler.max_orphans (${max_orphans}).`,
    );
  }
  const mayBeRestored = inconsistencies.length > 0 || paused?.actor === 'reconciler';
  const isWary = mayBeRestored || paused !== null || orphans > max_orphans;
  const waits = ({ holdReason }: Action): boolean =>
    holdReason === 'restore' ? mayBeRestored : isWary && holdReason !== undefined;
  return {
    actions: actions.filter((action) => !waits(action)),
    heldBack: actions.filter(waits),
    inconsistencies,
    notes,
    paused,
    submissions: found.open.size,
  };
}

export async function planReconciliation(services: Services, _: object, attempt: Attempt): Promise<ReconcilerPlan> {
  const { actions, heldBack, inconsistencies, notes, paused } = await plan(services, attempt);
  const texts = (list: { what: string }[]): string[] => list.map(({ what }) => what);
  const { submissions } = services.records;
  const ailing = (await submissions.open()).filter(({ health }) => health === 'unhealthy').map(({ id }) => id);
  const unhealthy = (await submissions.many(ailing)).map(({ id, health_reason }) =>
    `${id} is unhealthy. ${health_reason ?? ''}`.trim(),
  );
  return {
    would_do: texts(actions),
    held_back: texts(heldBack),
    notes: [...texts(inconsistencies), ...notes, ...unhealthy],
    paused,
  };
}
