import { Kysely, Migrator } from 'kysely';
import { messageOf, Refusal } from '../../domain/errors.js';
import { Claims } from './claims.js';
import { Events } from './events.js';
import { Holds } from './holds.js';
import { Keys } from './keys.js';
import { Measurements } from './measurements.js';
import { MIGRATIONS } from './migrations.js';
import { Obstacles } from './obstacles.js';
import { Phases } from './phases.js';
import { Replies } from './replies.js';
import { Revocations } from './revocations.js';
import { sqliteDialect } from './sqlite.js';
import { Submissions } from './submissions.js';
import type { Tables } from './tables.js';

/** The queries rely on one thing from a dialect: that its transactions run one at a time. */
export interface Records {
  submissions: Submissions;
  phases: Phases;
  measurements: Measurements;
  replies: Replies;
  holds: Holds;
  claims: Claims;
  obstacles: Obstacles;
  revocations: Revocations;
  events: Events;
  keys: Keys;
  close(): Promise<void>;
}

/** Opens the database and brings its schema up to date. */
export async function openRecords(database: string): Promise<Records> {
  const db = new Kysely<Tables>({ dialect: sqliteDialect(database) });
  const migrator = new Migrator({ db, provider: { getMigrations: () => Promise.resolve(MIGRATIONS) } });
  const { error } = await migrator.migrateToLatest();
  if (error !== undefined) {
    const newer = /previously executed migration .* is missing/.test(messageOf(error));
    const why = newer ? 'a newer Slipway has written to it. Upgrade this one.' : messageOf(error);
    await db.destroy();
    throw new Refusal(`Cannot open the database ${database}: ${why}`, { cause: error });
  }
  const measurements = new Measurements(db);
  return {
    submissions: new Submissions(db),
    phases: new Phases(db),
    measurements,
    replies: new Replies(db, measurements),
    holds: new Holds(db),
    claims: new Claims(db),
    obstacles: new Obstacles(db),
    revocations: new Revocations(db),
    events: new Events(db),
    keys: new Keys(db),
    close: () => db.destroy(),
  };
}
