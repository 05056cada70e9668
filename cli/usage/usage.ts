import type { UsageGroup, UsageRow } from '../../client/api.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { oneLine, table } from '../support/view/text.js';

const NAMES = { day: 'DAY', key_id: 'KEY', developer_uid: 'DEVELOPER', alias: 'ALIAS', submission_id: 'MODEL' };
const COUNTS = { requests: 'REQUESTS', failed: 'FAILED', input_tokens: 'TOKENS IN', output_tokens: 'TOKENS OUT' };

export const usageCommand: CommandDefinition = {
  name: 'usage',
  summary: 'Count requests and tokens by key, alias and model',
  examples: ['', '--by developer --since 2027-01-01', '--by day,alias --since 7d'],
  flags: (command) =>
    command
      .option('--by <groups>', 'any of key, developer, alias, model and day (default: key,alias,model)', addGroups)
      .option('--since <day>', 'the first day in UTC, as a date or a span such as 7d (default: 30d)')
      .option('--until <day>', 'the last day (default: today)'),
  handler: usage,
};

/** The server checks them. */
function addGroups(text: string, groups: string[] = []): string[] {
  return [...groups, ...text.split(',')];
}

async function usage(
  context: Context,
  { by, since, until }: { by?: UsageGroup[]; since?: string; until?: string },
): Promise<void> {
  const report = await (await context.connect()).usage({ by, since, until });
  const { rows } = report;
  const days = `from ${report.since} to ${report.until} (UTC)`;
  if (report.truncated)
    context.terminal.warn(`Only the first ${rows.length} rows are given. Group by less, or take fewer days.`);
  context.terminal.result(report, ({ bold }) => {
    if (rows.length === 0) return `There were no requests ${days}.`;
    const names = (Object.keys(NAMES) as (keyof typeof NAMES)[]).filter((name) => name in rows[0]!);
    const counts = Object.keys(COUNTS) as (keyof typeof COUNTS)[];
    const sums = (some: UsageRow[]): string[] =>
      counts.map((count) => some.reduce((sum, row) => sum + row[count], 0).toLocaleString('en-US'));
    const lines = [
      [...names.map((name) => NAMES[name]), ...Object.values(COUNTS)].map(bold),
      ...rows.map((row) => [...names.map((name) => oneLine(row[name] ?? '-')), ...sums([row])]),
      ...(rows.length > 1 && !report.truncated
        ? [[...names.map((_, at) => (at === 0 ? 'Total' : '')), ...sums(rows)].map(bold)]
        : []),
    ];
    return `${table(lines)}\n\nThese are the requests ${days}.`;
  });
}
