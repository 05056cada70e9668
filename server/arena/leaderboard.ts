import type { Leaderboard, Matchup } from '../../domain/arena/api.js';
import { rowsOf, type RowFilter } from '../../domain/arena/leaderboard.js';
import type { BattleJudge } from '../../domain/arena/outcomes.js';
import { UNRATED } from '../../domain/arena/rating/ratings.js';
import { isStandIn } from '../../domain/arena/stand-in.js';
import type { Contenders } from './contenders.js';
import type { Context } from '../support/context.js';

/** Every model that has fought, and after them the deployed chat models that have not. */
export async function leaderboardOf(
  { records, standings, settings }: Context,
  contenders: Contenders,
  judge: BattleJudge,
  filter: RowFilter,
): Promise<Leaderboard> {
  const { models, byName, battles, warnings } = await standings.current([judge]);
  const waiting = [...(await records.submissions.phasesOf('deployed')).keys()].filter((id) => !byName.has(id));
  const found = await contenders.of([...byName.keys(), ...waiting]);
  const newcomers = waiting.filter((id) => found.get(id)?.canFight).map((name) => ({ ...UNRATED, name }));
  const rows = rowsOf(
    [...models.filter(({ name }) => !isStandIn(name)), ...newcomers],
    (name) => found.get(name)?.facts,
    filter,
  );
  const { alias } = settings.arena.promotion;
  const { submission_id, reason = null } = (await records.aliases.last(alias)) ?? {};
  const champion = submission_id ? { alias, submission_id, reason } : undefined;
  return { judge, battles, warnings, rows, champion, paused: (await records.pause.get()) ?? undefined };
}

export async function matchupOf({ standings }: Context, judge: BattleJudge, a: string, b: string): Promise<Matchup> {
  const { byName } = await standings.current([judge]);
  const standingOf = (name: string): Matchup['a'] => {
    const { celo_rating, interval, group, num_battles } = byName.get(name) ?? UNRATED;
    return { celo_rating, interval, group, num_battles };
  };
  return { judge, a: standingOf(a), b: standingOf(b), ...(await standings.between(judge, a, b)) };
}
