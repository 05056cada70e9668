import type { AliasMove } from '../../domain/inference/alias.js';
import { rollbackTargets } from '../../domain/inference/targets.js';
import type { ArenaReview } from '../../domain/arena/api.js';
import { JUDGES } from '../../domain/arena/outcomes.js';
import { ARENA_ACTOR, review, type Entrant } from '../../domain/arena/review.js';
import { whyUnsafe } from '../../domain/safety/minimum.js';
import { whyCannotRank } from '../../domain/inference/reward.js';
import type { SettingsFile } from '../../domain/settings/file.js';
import { measuredFields } from '../../domain/measurement/stored.js';
import type { Submission } from '../../domain/submission/stored.js';
import { describeUser } from '../../domain/capacity/holders.js';
import { isInternal } from '../../domain/submission/gate.js';
import type { Records } from '../../adapters/records/index.js';
import type { Standings } from './standings.js';

export interface ArenaServices {
  records: Records;
  standings: Standings;
  settings: Pick<SettingsFile, 'arena' | 'safety' | 'reward_model'>;
}

/** For so long, a rollback finds its model still deployed. */
const PREVIOUS_TARGET_MS = 86_400_000;
const ROLLOUTS_REMEMBERED = 1000;

/** Reads all that retirement and promotion rest on, and changes nothing. `champion` is the alias's move that stands. */
export async function reviewArena(services: ArenaServices): Promise<ArenaReview & { champion?: AliasMove }> {
  const { records, standings, settings } = services;
  const { arena } = settings;
  const judges = arena.count_model_judged ? JUDGES : (['people'] as const);
  const open = await records.submissions.many((await records.submissions.open()).map(({ id }) => id));
  const all = open.filter(roleOf);
  const uses = await records.holds.find({ kind: 'model' });
  const departures = await records.aliases.departures();
  const champion = await records.aliases.last(arena.promotion.alias);
  const rollouts = await records.rollouts.list({ alias: arena.promotion.alias }, ROLLOUTS_REMEMBERED);
  const fallbacks = await rollbackTargetsOf(records);
  const { byName } = await standings.current(judges);
  const scores = await standings.scores(
    judges,
    all.map(({ id, status_changed_at: since }) => ({ id, since })),
  );

  const holder = all.find((each) => each.id === champion?.submission_id && roleOf(each) === 'chat');
  const challengers = holder ? all.filter((each) => each !== holder && roleOf(each) === 'chat') : [];
  const challenges = await standings.scores(
    judges,
    challengers.map(({ id, status_changed_at }) => {
      // One that was rolled back must prove itself afresh.
      const left = departures.findLast(({ name, previous }) => name === champion!.name && previous === id)?.time ?? '';
      const tried = rollouts.find(({ candidate }) => candidate === id)?.ended_at ?? '';
      const since = [status_changed_at, holder!.status_changed_at, left, tried].sort().at(-1)!;
      return { id, opponent: holder!.id, since };
    }),
  );
  const unsafe = await unsafeAmong(
    services,
    challengers.map(({ id }) => id),
  );

  const undone = (await standings.undone()).filter(({ judge }) => judges.some((each) => each === judge));

  const rewarded = open.filter(({ gate }) => gate.reward_model !== undefined);
  const challengeOf = new Map(challengers.map(({ id }, at) => [id, challenges[at]]));
  const entrants = all.map((submission, index): Entrant => {
    const { id, phase, status_changed_at, last_used_at } = submission;
    const role = roleOf(submission)!;
    const { interval, group = null } = byName.get(id) ?? {};
    // A reward model stays for a retired model's grace period, and is not torn down while anything may want it again.
    const needy =
      role === 'chat'
        ? undefined
        : rewarded.find((each) => each.gate.reward_model === id && (role === 'retired' || roleOf(each) === 'retired'));
    const wanted =
      needy?.id ?? (role === 'retired' && id === settings.reward_model ? 'the setting reward_model' : undefined);
    const users = uses.filter(({ name }) => name === id).map(describeUser);
    const left = departures.findLast(
      ({ previous, time }) => previous === id && Date.now() - Date.parse(time) < PREVIOUS_TARGET_MS,
    );
    // A teardown cannot be taken back, so it must not rest on battles that were.
    const retracted = undone.find(
      ({ from, to, models }) =>
        role === 'retired' && from <= status_changed_at && to >= status_changed_at && models.has(id),
    );
    return {
      id,
      phase,
      role,
      score: scores[index]!,
      standing: interval ? { low: interval.low, group } : undefined,
      idle: (Date.now() - Date.parse((role === 'reward' && last_used_at) || status_changed_at)) / 1000,
      challenge: challengeOf.get(id),
      protection:
        users.length > 0
          ? `it is in use by ${users.join(', ')}`
          : ((left && `the alias ${left.name} left it less than a day ago`) ??
            (role === 'retired' ? fallbacks.get(id) : undefined) ??
            (wanted && `${wanted} needs it`) ??
            (retracted && `${retracted.id} counted when it was retired, and was undone`)),
      unsafe: unsafe.get(id),
    };
  });
  return {
    retirement_enabled: arena.retirement.enabled,
    promotion_enabled: arena.promotion.enabled,
    paused: await records.pause.get(),
    decisions: review(entrants, holder?.id, arena),
    champion,
  };
}

/** For each model that the next rollback of an alias would go to, that in words. */
async function rollbackTargetsOf({ aliases }: Records): Promise<Map<string, string>> {
  const targets = new Map<string, string>();
  for (const { name } of await aliases.current()) {
    const [nearest = []] = rollbackTargets(await aliases.history(name));
    for (const { submission_id } of nearest) targets.set(submission_id, `a rollback of ${name} would go to it`);
  }
  return targets;
}

/** For each of these chat models that may not meet people, why. */
export async function unsafeAmong(
  { records, settings }: Omit<ArenaServices, 'standings'>,
  ids: string[],
): Promise<Map<string, string>> {
  const { minimum } = settings.safety;
  const measurements = minimum === undefined ? [] : await records.measurements.of(ids);
  return new Map(
    ids.flatMap((id) => {
      const measured = measuredFields(
        measurements.filter(({ submission_id }) => submission_id === id),
        null,
      );
      const why = whyUnsafe({ kind: 'chat', ...measured }, minimum);
      return why ? [[id, why]] : [];
    }),
  );
}

function roleOf({ status, status_actor, gate, inspected }: Submission): Entrant['role'] | undefined {
  if (status === 'inactive') return status_actor === ARENA_ACTOR ? 'retired' : undefined;
  if (status !== 'deployed' || !inspected || isInternal(gate)) return undefined;
  if (!inspected.model.scoring) return 'chat';
  return whyCannotRank(inspected.model, inspected.reward_score) ? undefined : 'reward';
}
