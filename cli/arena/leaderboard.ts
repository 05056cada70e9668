import type { Leaderboard, LeaderboardFilter } from '../../client/api.js';
import { csvOf, rowsOf } from '../../domain/arena/leaderboard.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Status } from '../../domain/submission/status.js';
import { battleFile } from './battle-file.js';
import type { Context } from '../support/context.js';
import { leaderboardText } from './view/leaderboard.js';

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

export async function leaderboard(context: Context, flags: Flags): Promise<void> {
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
