import { z } from 'zod';
import { examinationSummary } from '../safety/examination.js';
import { choice, line, longList, numeric } from '../parsing/fields.js';
import { safetyRecord } from '../safety/record.js';
import { STATUSES } from '../submission/status.js';
import { DATE_ORDERS } from './file/time.js';
import { JUDGES, WINNERS } from './outcomes.js';

export const battle = z.object({ battle_id: z.string(), reply_a: z.string(), reply_b: z.string() });
export type Battle = z.output<typeof battle>;

export const voteRequest = z.strictObject({
  winner: choice(WINNERS),
  unless_voted: z.boolean().optional().describe('If another vote stands, answer with that in place of an error'),
});
export const vote = z.object({
  battle_id: z.string(),
  model_a: z.string(),
  model_b: z.string(),
  winner: z.enum(WINNERS),
  counted: z.boolean().describe('false for a repeat of the vote that counted'),
});
export type Vote = z.output<typeof vote>;

export const importOptions = z.strictObject({
  judge: choice(JUDGES).default('people').describe('Who decided these battles'),
  name: line(200).default('The file').describe('For error messages, and the list of imports'),
  batch: line(200)
    .optional()
    .describe('Count its battles as new, unless an earlier import with this batch name had them'),
  overlaps: z
    .stringbool()
    .optional()
    .describe('Skip rows that may be repeats of earlier ones, in place of refusing the file'),
  dates: choice(DATE_ORDERS).optional().describe('How to read 01/02/2026'),
});
export type ImportOptions = z.output<typeof importOptions>;

/** `batch` is its number in the log. */
export function importIdOf(batch: number): string {
  return `import-${batch}`;
}

export const imported = z.object({
  import_id: z.string().nullable().describe('null if no row was new'),
  imported: z.int(),
  duplicates: z.int().describe('Rows that an earlier import had, or that repeat an id'),
  unknown_models: z.array(z.string()).describe('Up to 20 names that are no submission. They are rated all the same'),
  notes: z.array(z.string()).describe('What was passed over, and why'),
});
export type Imported = z.output<typeof imported>;

export const battleImport = z.object({
  import_id: z.string(),
  name: z.string().nullable().describe("The file's. null if 0.1.0 stored it"),
  batch: z.string().nullable(),
  judge: z.enum(JUDGES),
  battles: z.int().describe('Those that it added'),
  actor: z.string(),
  imported_at: z.iso.datetime(),
  overlaps: z.array(z.string()).describe('The imports that had some of its rows already'),
  undone: z.object({ actor: z.string(), time: z.iso.datetime() }).nullable(),
});
export type BattleImport = z.output<typeof battleImport>;

export const leaderboardRow = z.object({
  rank: z.int().nullable().describe('Among all, whatever the filters. null with no battle'),
  submission_id: z.string().describe('Or a name from an imported file'),
  celo_rating: z.number().nullable(),
  standard_error: z.number().nullable(),
  interval: z.object({ low: z.number(), high: z.number() }).nullable().describe('95%'),
  group: z.int().nullable().describe('Ratings compare only within one'),
  num_battles: z.int(),
  num_wins: z.int(),
  num_ties: z.int().describe('With both_bad'),
  num_errors: z.int().describe('Times that it failed to answer, which are not battles'),
  win_ratio: z.number().nullable(),
  display_name: z.string(),
  status: z.enum(STATUSES).nullable(),
  model_size: z.string().nullable(),
  family_friendly_score: z.number().nullable(),
  family_friendly_interval: safetyRecord.shape.interval,
  family_friendly_judge: safetyRecord.shape.judge,
  family_friendly_examination: examinationSummary.nullable().describe('null beside a score that 0.1.0 stored'),
  throughput_3p7s: z.number().nullable(),
  profiled_on: z.string().nullable().describe('The build and device. Throughputs compare only where it is equal'),
  labels: z.record(z.string(), z.string()),
  retired: z
    .object({
      reason: z.string(),
      teardown_after: z.iso.datetime().nullable().describe('null while retirement is switched off'),
    })
    .optional()
    .describe('Only while it is inactive because the arena retired it'),
});
export type LeaderboardRow = z.output<typeof leaderboardRow>;

export const pause = z.object({ actor: z.string(), reason: z.string().nullable(), time: z.iso.datetime() });
export type Pause = z.output<typeof pause>;

export const leaderboard = z.object({
  judge: z.enum(JUDGES),
  battles: z.int(),
  rows: z.array(leaderboardRow),
  warnings: z.array(z.string()),
  champion: z
    .object({ alias: z.string(), submission_id: z.string(), reason: z.string().nullable() })
    .optional()
    .describe('Where the alias that promotion moves leads, if anywhere'),
  paused: pause.optional().describe('Only while Slipway is paused'),
});
export type Leaderboard = z.output<typeof leaderboard>;

const standing = leaderboardRow.pick({ celo_rating: true, interval: true, group: true, num_battles: true });

export const matchup = z.object({
  judge: z.enum(JUDGES),
  a: standing,
  b: standing,
  wins: z.int().describe('Of a over b'),
  losses: z.int(),
  ties: z.int(),
});
export type Matchup = z.output<typeof matchup>;

export const runRequest = z.strictObject({
  judge: line(64).default('default').describe('A deployed reward or chat model, an alias, or default'),
  battles: numeric(z.int().min(1).max(100_000)).default(100),
  models: longList(z.array(line(64)).min(2).max(1000))
    .optional()
    .describe('Default: every deployed chat model but the judge'),
});
export type RunRequest = z.input<typeof runRequest>;

export const battleRun = z.object({
  run_id: z.string(),
  judge: z.string(),
  models: z.array(z.string()).nullable(),
  battles: z.int(),
  judged: z.int(),
  skipped: z.int().describe('A model failed to answer, or the judge gave no verdict'),
  status: z.enum(['running', 'done', 'failed', 'cancelled']),
  reason: z.string().nullable().describe('Why it failed, or why the last battle was skipped'),
  actor: z.string(),
  started_at: z.iso.datetime(),
});
export type BattleRun = z.output<typeof battleRun>;

export const decision = z.object({
  submission_id: z.string(),
  phase: z.int().describe('The count of its status changes, for which alone this holds'),
  action: z.enum(['deactivate', 'teardown', 'promote']),
  reason: z.string(),
  spared: z.string().nullable().describe('Why it is not done all the same'),
});
export type Decision = z.output<typeof decision>;

export const arenaReview = z.object({
  retirement_enabled: z.boolean(),
  promotion_enabled: z.boolean(),
  paused: pause.nullable(),
  decisions: z.array(decision),
});
export type ArenaReview = z.output<typeof arenaReview>;
