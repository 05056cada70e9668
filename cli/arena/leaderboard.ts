import type { Leaderboard, LeaderboardFilter } from '../../client/api.js';
import type { Status } from '../../domain/submission/status.js';
import { Refusal } from '../../domain/support/errors.js';
import { wholeNumber } from '../support/arguments.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { labelFilter, limitOption, statusFilter } from '../support/flags.js';
import { judgeOption } from './flags.js';

interface Flags extends Pick<LeaderboardFilter, 'judge' | 'limit'> {
  from?: string;
  anchor?: string;
  /** False with --no-prior. */
  prior: boolean;
  status?: Status[];
  label?: Record<string, string>;
  minBattles?: number;
  csv?: boolean;
}

export const leaderboardCommand: CommandDefinition = {
  name: 'leaderboard',
  summary: 'Show ratings with their intervals, best first',
  examples: ['', '--judge model', '--status deployed --min-battles 100 --csv', '--from battles.csv --anchor base=1200'],
  flags: (command) =>
    command
      .addOption(judgeOption('whose verdicts'))
      .addOption(statusFilter())
      .addOption(labelFilter())
      .option('--min-battles <count>', 'only those with so many battles', wholeNumber(0))
      .addOption(limitOption())
      .option('--csv', 'print CSV')
      .option('--from <file>', 'rate a file of battles, with no stack')
      .option('--anchor <model[=rating]>', 'with --from: hold this model at a rating (default: 1000)')
      .option('--no-prior', 'with --from: plain maximum likelihood'),
  handler: leaderboard,
};

async function leaderboard(context: Context, flags: Flags): Promise<void> {
  const { csvOf } = await import('../../domain/arena/leaderboard.js');
  const { leaderboardText } = await import('./view/leaderboard.js');
  const { terminal, slipway } = context;
  const { from, judge, status, label: labels, minBattles: min_battles, limit, csv } = flags;
  if (csv && terminal.json) throw new Refusal('Choose one of --csv and --json.');
  if (from === undefined && (flags.anchor !== undefined || !flags.prior)) {
    throw new Refusal("--anchor and --no-prior go with --from. The server's anchor is the setting arena.anchor.");
  }
  const filter = { status, labels, min_battles, limit };
  const board =
    from === undefined
      ? await (await context.connect()).leaderboard({ ...filter, judge })
      : await rateFile(context, from, flags, filter);

  for (const warning of board.warnings) terminal.warn(warning);
  if (board.battles === 0 && board.judge === 'people') {
    terminal.note(`People have voted on no battle yet. Try \`${slipway} battles run\`, and then --judge model.`);
  }
  terminal.result(board.rows, (colors) => (csv ? csvOf(board.rows) : leaderboardText(board, colors)));
}

async function rateFile(
  { host }: Context,
  file: string,
  flags: Flags,
  filter: LeaderboardFilter,
): Promise<Leaderboard> {
  if (filter.status || filter.labels) throw new Refusal('A file has no statuses or labels to filter by.');
  const { battlesIn } = await import('../../domain/arena/import/battle-file.js');
  const { BattleLog } = await import('../../domain/arena/log.js');
  const { MEAN_RATING, rate } = await import('../../domain/arena/rating/ratings.js');
  const { rowsOf } = await import('../../domain/arena/leaderboard.js');
  const { battleFile } = await import('./battle-file.js');
  const { open, name } = await battleFile(host, file);
  const judge = flags.judge ?? 'people';
  const { names, rows } = await battlesIn(open, name);
  const log = new BattleLog();
  log.append(names, rows, judge, '');

  const [, model, rating = MEAN_RATING] = /^(.+?)(?:=(-?\d+\.?\d*))?$/.exec(flags.anchor ?? '') ?? [];
  if (model !== undefined && !names.includes(model))
    throw new Refusal(`${name} has no model ${model} to be the anchor.`);
  const anchor = model === undefined ? undefined : { model, rating: Number(rating) };
  const { models, ...rest } = rate(log, [judge], { anchor, prior: flags.prior ? undefined : null });
  return { judge, ...rest, rows: rowsOf(models, () => undefined, filter) };
}
