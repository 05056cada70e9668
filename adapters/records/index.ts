import { Kysely, Migrator } from 'kysely';
import { messageOf, Refusal } from '../../domain/errors.js';
import { Events } from './events.js';
import { Holds } from './holds.js';
import { Keys } from './keys.js';
import { MIGRATIONS } from './migrations.js';
import { Phases } from './phases.js';
import { sqliteDialect } from './sqlite.js';
import { Submissions } from './submissions.js';
import type { Tables } from './tables.js';

/** The queries rely on one thing from a dialect: that its transactions run one at a time. */
export interface Records {
  submissions: Submissions;
  phases: Phases;
  holds: Holds;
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
  return {
    submissions: new Submissions(db),
    phases: new Phases(db),
    holds: new Holds(db),
    events: new Events(db),
    keys: new Keys(db),
    close: () => db.destroy(),
  };
}
