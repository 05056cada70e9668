import type { Leaderboard } from '../domain/battles/api.js';
import { rowsOf, type Facts, type RowFilter } from '../domain/battles/leaderboard.js';
import type { BattleJudge } from '../domain/battles/outcomes.js';
import { UNRATED } from '../domain/battles/ratings.js';
import { modelSize } from '../domain/figures.js';
import { measuredFields, type StoredMeasurement } from '../domain/stored-measurement.js';
import type { Context } from './context.js';

/** Every model that has fought, and after them the deployed chat models that have not. */
export async function leaderboardOf(
  { records, standings }: Context,
  judge: BattleJudge,
  filter: RowFilter,
): Promise<Leaderboard> {
  const { models, byName, battles, warnings } = await standings.current([judge]);
  const waiting = (await records.submissions.open()).filter(
    ({ id, status }) => status === 'deployed' && !byName.has(id),
  );
  const submissions = await records.submissions.many([...byName.keys(), ...waiting.map(({ id }) => id)]);
  const measurements = new Map(submissions.map(({ id }): [string, StoredMeasurement[]] => [id, []]));
  for (const each of await records.measurements.of([...measurements.keys()]))
    measurements.get(each.submission_id)!.push(each);

  const facts = new Map<string, Facts>();
  for (const { id, request, status, inspected } of submissions) {
    const { family_friendly_score, throughput_3p7s } = measuredFields(measurements.get(id)!, null, '');
    const model_size = inspected && modelSize(inspected.model.num_parameters);
    const named = { display_name: request.model_name ?? id, labels: request.labels ?? {} };
    facts.set(id, { ...named, status, model_size, family_friendly_score, throughput_3p7s });
  }
  const newcomers = submissions
    .filter(({ id, inspected, gate }) => !byName.has(id) && !inspected?.model.scoring && !gate.judge)
    .map(({ id }) => ({ ...UNRATED, name: id }));
  return { judge, battles, warnings, rows: rowsOf([...models, ...newcomers], (name) => facts.get(name), filter) };
}
