import { whyUnproven } from '../../application/evaluation/requirement.js';
import { isUnderWay } from '../../domain/evaluation/stored.js';
import type { StoredRollout } from '../../domain/rollout/stored.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';
import { rollBack, watchStep, whyUnsafeCandidate, type Progress, type RolloutRef } from './steps.js';

type Hindrance = { waits_for: string } | { refusal: string } | undefined;

/** Before any traffic: the operator's minimum of safety, the alias's requirement, and an engine that answers. */
export function passGates(services: Services, at: RolloutRef, attempt: Attempt): Promise<Progress> {
  const { rollouts } = services.records;
  const asked = new Set<string>();
  return watchStep(services, { ...at, step: 0 }, attempt, async (rollout, isPaused) => {
    const hindrance =
      (await safety(services, rollout)) ??
      (await requirement(services, rollout, asked)) ??
      (await engine(services, rollout));
    if (hindrance && 'refusal' in hindrance)
      return rollBack(services, rollout, `It got no traffic: ${hindrance.refusal}`);
    if (rollout.status === 'paused') return;
    if (!hindrance && !isPaused) return rollouts.advance(rollout, []);
    const reason = `It waits for ${hindrance?.waits_for ?? '`slipway resume`'}`;
    if (reason !== rollout.reason) await rollouts.save(rollout, { reason });
  });
}

async function safety(services: Services, rollout: StoredRollout): Promise<Hindrance> {
  // First, so that a scoring which ends between the two is not taken for one that is lacking.
  const isScoring = await isMeasuring(services, rollout.candidate, 'safety');
  const refusal = await whyUnsafeCandidate(services, rollout);
  if (refusal === undefined) return undefined;
  return isScoring ? { waits_for: "the candidate's family-friendly score" } : { refusal };
}

/** `asked` has the evaluations that this attempt has begun or taken up again. */
async function requirement(services: Services, rollout: StoredRollout, asked: Set<string>): Promise<Hindrance> {
  const { records, temporal } = services;
  const { rollout_id, alias, candidate, incumbent } = rollout;
  const [required] = await records.aliasRequirements.list({ name: alias });
  if (!required) return undefined;
  for (const id of [candidate, incumbent]) {
    const key = JSON.stringify([id, required.plan]);
    if (!asked.has(key)) await records.evaluations.request(id, required.plan);
    asked.add(key);
    const [evaluation] = await records.evaluations.under(required.plan, [id]);
    if (!evaluation || !isUnderWay(evaluation)) continue;
    if ((await records.submissions.get(id))?.status !== 'deployed') return { refusal: `${id} is no longer deployed` };
    if (!(await isMeasuring(services, id, 'evaluation')) && (await temporal.isIdle(id)))
      await temporal.signal(id, 'evaluate', { actor: rollout_id });
    return { waits_for: `the evaluation of ${id} that ${alias} requires` };
  }
  const refusal = await whyUnproven(records, alias, candidate, await records.aliases.last(alias));
  return refusal === undefined ? undefined : { refusal };
}

async function engine({ records, temporal }: Services, { candidate, created_at }: StoredRollout): Promise<Hindrance> {
  const { sleep, sleep_reason, sleep_changed_at, health, health_reason } =
    (await records.sleepers.standingOf(candidate))!;
  if (health === 'unhealthy') return { refusal: `the candidate is unhealthy. ${health_reason}` };
  if (sleep === 'crowded_out' && sleep_changed_at! > created_at) return { refusal: sleep_reason! };
  if (sleep === null) return undefined;
  await temporal.askFor('wake', candidate);
  return { waits_for: 'the candidate to wake' };
}

async function isMeasuring({ records }: Services, id: string, kind: 'safety' | 'evaluation'): Promise<boolean> {
  return (await records.measurements.of([id])).some((each) => each.kind === kind && each.outcome === null);
}
