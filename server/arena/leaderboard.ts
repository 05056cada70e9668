import type { Leaderboard } from '../../domain/arena/api.js';
import { rowsOf, type RowFilter } from '../../domain/arena/leaderboard.js';
import type { BattleJudge } from '../../domain/arena/outcomes.js';
import { UNRATED } from '../../domain/arena/rating/ratings.js';
import { isStandIn } from '../../domain/arena/stand-in.js';
import type { Contenders } from './contenders.js';
import type { Context } from '../support/context.js';

/** Every model that has fought, and after them the deployed chat models that have not. */
export async function leaderboardOf(
  { records, standings }: Context,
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
  return { judge, battles, warnings, rows };
}
