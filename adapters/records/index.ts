import { Kysely, Migrator, sql } from 'kysely';
import { databaseName, isDatabaseUrl } from '../../domain/settings/database-url.js';
import { messageOf, Outage, Refusal } from '../../domain/support/errors.js';
import { Aliases } from './inference/aliases.js';
import { BattleRuns } from './arena/battle-runs.js';
import { Battles } from './arena/battles.js';
import { Claims } from './capacity/claims.js';
import { Deletions } from './deletion/deletions.js';
import { Events } from './submission/events.js';
import { Examinations } from './safety/examinations.js';
import { Follows } from './following/follows.js';
import { Holds } from './capacity/holds.js';
import { HubTokens } from './submission/hub-tokens.js';
import { AliasRequirements } from './evaluation/alias-requirements.js';
import { Comparisons } from './evaluation/comparisons.js';
import { Evaluations } from './evaluation/evaluations.js';
import { ExampleSets } from './evaluation/example-sets.js';
import { Keys } from './access/keys.js';
import { Leftovers } from './submission/leftovers.js';
import { Measurements } from './measurement/measurements.js';
import { MIGRATIONS } from './database/migrations.js';
import { Monitoring } from './monitoring.js';
import { Obstacles } from './workload/obstacles.js';
import { Outcomes } from './arena/outcomes.js';
import { PauseSwitch } from './reconciler/pause.js';
import { Phases } from './submission/phases.js';
import { Replies } from './safety/replies.js';
import { Revocations } from './workload/revocations.js';
import { Feedback } from './rollout/feedback.js';
import { Rollouts } from './rollout/rollouts.js';
import { Sleepers } from './sleep/sleepers.js';
import { Usage } from './usage/usage.js';
import { Routes } from './inference/routes.js';
import { Schema } from './database/schema.js';
import { SentSignals } from './submission/sent-signals.js';
import { Submissions } from './submission/submissions.js';
import type { Tables } from './database/tables.js';
import { withoutNul } from './database/text.js';
import { UploadTrash } from './upload/trash.js';
import { Uploads } from './upload/uploads.js';

/** The queries rely on one thing from a dialect: that its transactions run one at a time. */
export interface Records {
  submissions: Submissions;
  phases: Phases;
  deletions: Deletions;
  measurements: Measurements;
  replies: Replies;
  examinations: Examinations;
  exampleSets: ExampleSets;
  evaluations: Evaluations;
  comparisons: Comparisons;
  aliasRequirements: AliasRequirements;
  holds: Holds;
  leftovers: Leftovers;
  claims: Claims;
  obstacles: Obstacles;
  revocations: Revocations;
  events: Events;
  sentSignals: SentSignals;
  keys: Keys;
  hubTokens: HubTokens;
  uploads: Uploads;
  uploadTrash: UploadTrash;
  aliases: Aliases;
  rollouts: Rollouts;
  feedback: Feedback;
  usage: Usage;
  sleepers: Sleepers;
  follows: Follows;
  routes: Routes;
  battles: Battles;
  battleRuns: BattleRuns;
  outcomes: Outcomes;
  pause: PauseSwitch;
  monitoring: Monitoring;
  schema: Schema;
  close(): Promise<void>;
}

/** Opens a SQLite file or a `postgres://` address, and brings its schema up to date. */
export async function openRecords(database: string, env: NodeJS.ProcessEnv = process.env): Promise<Records> {
  const db = await connect(database, env);
  const migrator = new Migrator({ db, provider: { getMigrations: () => Promise.resolve(MIGRATIONS) } });
  const { error } = await migrator.migrateToLatest();
  if (error !== undefined) {
    await db.destroy();
    throw cannotOpen(database, error);
  }
  const measurements = new Measurements(db);
  return {
    submissions: new Submissions(db),
    phases: new Phases(db),
    deletions: new Deletions(db),
    measurements,
    replies: new Replies(db, measurements),
    examinations: new Examinations(db),
    exampleSets: new ExampleSets(db),
    evaluations: new Evaluations(db),
    comparisons: new Comparisons(db),
    aliasRequirements: new AliasRequirements(db),
    holds: new Holds(db),
    leftovers: new Leftovers(db),
    claims: new Claims(db),
    obstacles: new Obstacles(db),
    revocations: new Revocations(db),
    events: new Events(db),
    sentSignals: new SentSignals(db),
    keys: new Keys(db),
    hubTokens: new HubTokens(db),
    uploads: new Uploads(db),
    uploadTrash: new UploadTrash(db),
    aliases: new Aliases(db),
    rollouts: new Rollouts(db),
    feedback: new Feedback(db),
    usage: new Usage(db),
    sleepers: new Sleepers(db),
    follows: new Follows(db),
    routes: new Routes(db),
    battles: new Battles(db),
    battleRuns: new BattleRuns(db),
    outcomes: new Outcomes(db),
    pause: new PauseSwitch(db),
    monitoring: new Monitoring(db),
    schema: new Schema(db),
    close: () => db.destroy(),
  };
}

/** Throws what `openRecords` would if the database cannot be reached or logged in to. It migrates nothing. */
export async function reachRecords(database: string, env: NodeJS.ProcessEnv): Promise<void> {
  const db = await connect(database, env);
  try {
    await sql`select 1`.execute(db);
  } catch (error) {
    throw cannotOpen(database, error);
  } finally {
    await db.destroy();
  }
}

async function connect(database: string, env: NodeJS.ProcessEnv): Promise<Kysely<Tables>> {
  const dialect = isDatabaseUrl(database)
    ? (await import('./database/postgres.js')).postgresDialect(database, env)
    : (await import('./database/sqlite.js')).sqliteDialect(database);
  return new Kysely<Tables>({ dialect, plugins: [withoutNul] });
}

const REASONS: [said: RegExp, why: string][] = [
  [/previously executed migration .* is missing/, 'a newer Slipway has written to it. Upgrade this one.'],
  [/client password must be/, 'it wants a password. Set PGPASSWORD.'],
];

function cannotOpen(database: string, error: unknown): Error {
  if (error instanceof Outage) return error;
  const why = REASONS.find(([said]) => said.test(messageOf(error)))?.[1] ?? messageOf(error);
  return new Refusal(`Cannot open the database ${databaseName(database)}: ${why}`, { cause: error });
}
