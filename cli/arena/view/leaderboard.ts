import type { Leaderboard } from '../../../client/api.js';
import { scoreColumn } from '../../safety/view/score-column.js';
import type { Colors } from '../../support/view/terminal.js';
import { counted, oneLine, table } from '../../support/view/text.js';
import { throughputColumn } from '../../profile/view/throughput-column.js';

export function leaderboardText({ rows, judge, battles }: Leaderboard, { bold, dim }: Colors): string {
  const hasSubmissions = rows.some(({ status }) => status);
  const hasGroups = rows.some(({ group }) => Number(group) > 1);
  const hasErrors = rows.some(({ num_errors }) => num_errors > 0);
  const score = scoreColumn(rows);
  const throughput = throughputColumn(rows);
  const columns: [
    title: string,
    cell: (row: Leaderboard['rows'][number]) => string | number | null | undefined,
    shown?: boolean,
  ][] = [
    ['RANK', (row) => row.rank],
    ['MODEL', (row) => oneLine(row.submission_id)],
    ['RATING', (row) => row.celo_rating?.toFixed(0)],
    ['95%', ({ interval }) => interval && `${interval.low.toFixed(0)} to ${interval.high.toFixed(0)}`],
    ['GROUP', (row) => row.group, hasGroups],
    ['BATTLES', (row) => row.num_battles],
    ['WON', ({ win_ratio }) => (win_ratio === null ? null : `${(100 * win_ratio).toFixed(0)}%`)],
    ['ERRORS', (row) => row.num_errors, hasErrors],
    [score.title, score.cell, hasSubmissions],
    ['REQ/S', throughput.cell, hasSubmissions],
    ['SIZE', (row) => row.model_size, hasSubmissions],
    ['STATUS', (row) => row.status, hasSubmissions],
  ];
  const shown = columns.filter(([, , isShown = true]) => isShown);
  const cells = rows.map((row) => shown.map(([, cell]) => String(cell(row) ?? '-')));
  const source = dim(`From ${counted(battles, judge === 'model' ? 'model-judged battle' : 'battle')}.`);
  return `${table([shown.map(([title]) => bold(title)), ...cells])}\n\n${source}${score.key}${throughput.key}`;
}
