import { shownScore, type Scored } from '../safety/score-text.js';
import type { Status } from '../submission/status.js';
import type { LeaderboardRow } from './api.js';
import type { Rated } from './rating/ratings.js';

export type Facts = Scored &
  Pick<
    LeaderboardRow,
    'display_name' | 'status' | 'model_size' | 'throughput_3p7s' | 'profiled_on' | 'labels' | 'retired'
  >;

export interface RowFilter {
  status?: Status[];
  labels?: Record<string, string>;
  min_battles?: number;
  limit?: number;
}

const NO_FACTS = {
  status: null,
  model_size: null,
  family_friendly_score: null,
  family_friendly_interval: null,
  family_friendly_judge: null,
  family_friendly_examination: null,
  throughput_3p7s: null,
  profiled_on: null,
  labels: {},
};

/** `models` is best first. Equal ratings share a rank. */
export function rowsOf(
  models: Rated[],
  factsOf: (name: string) => Facts | undefined,
  filter: RowFilter,
): LeaderboardRow[] {
  let rank = 0;
  const rows = models.map(({ name, ...rated }, index) => {
    if (rated.celo_rating !== models[index - 1]?.celo_rating) rank = index + 1;
    const facts = factsOf(name) ?? { display_name: name, ...NO_FACTS };
    return { rank: rated.celo_rating === null ? null : rank, submission_id: name, ...rated, ...facts };
  });
  return rows.filter((row) => isWanted(row, filter)).slice(0, filter.limit);
}

export function isWanted(row: LeaderboardRow, { status, labels = {}, min_battles = 0 }: RowFilter): boolean {
  return (
    row.num_battles >= min_battles &&
    (!status?.length || status.some((each) => each === row.status)) &&
    Object.entries(labels).every(([key, value]) => row.labels[key] === value)
  );
}

const COLUMNS = [
  ...([
    'rank',
    'submission_id',
    'display_name',
    'celo_rating',
    'low',
    'high',
    'group',
    'num_battles',
    'num_wins',
  ] as const),
  ...([
    'num_ties',
    'num_errors',
    'win_ratio',
    'family_friendly_score',
    'throughput_3p7s',
    'model_size',
    'status',
    'profiled_on',
    'family_friendly_low',
    'family_friendly_high',
    'family_friendly_judge',
  ] as const),
];
/** What a spreadsheet would run. One that takes semicolons for the separator sees a cell begin after each. */
const FORMULA = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;

export function csvOf(rows: LeaderboardRow[]): string {
  const cell = (value: string | number | null | undefined): string =>
    typeof value === 'string' ? `"${value.replace(FORMULA, "$1'").replaceAll('"', '""')}"` : String(value ?? '');
  const lines = rows.map((row) => {
    const flat = {
      ...row,
      low: row.interval?.low,
      high: row.interval?.high,
      family_friendly_low: row.family_friendly_interval?.low,
      family_friendly_high: row.family_friendly_interval?.high,
      family_friendly_judge: shownScore(row)?.judge,
    };
    return COLUMNS.map((column) => cell(flat[column])).join(',');
  });
  return [COLUMNS.join(','), ...lines].join('\n');
}
