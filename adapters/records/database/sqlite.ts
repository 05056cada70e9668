import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SqliteAdapter, SqliteDialect, SqliteDriver, type Dialect, type SqliteDatabase } from 'kysely';
import Database from 'libsql';
import { LRUCache } from 'lru-cache';
import { codeOf } from '../../../domain/support/errors.js';

const BUSY_TIMEOUT_MS = 2000;
const TIMEOUT_MS = 30_000;
const STATEMENTS_KEPT = 500;

/** Several processes share the file, so a transaction takes the write lock before it reads. */
class SerialDriver extends SqliteDriver {
  constructor(private readonly database: () => Promise<Database.Database>) {
    super({ database: async () => reusingStatements(await database()) });
  }

  override async beginTransaction(): Promise<void> {
    const database = await this.database();
    // Not a prepared statement: libsql does not reset one that was busy, and no commit works until it is collected.
    await whenFree(() => {
      try {
        database.exec('pragma busy_timeout = 0; begin immediate');
      } finally {
        database.exec(`pragma busy_timeout = ${BUSY_TIMEOUT_MS}`);
      }
    });
  }

  /** On a full disk SQLite has rolled back by itself, and the error of doing it again would hide that cause. */
  override async rollbackTransaction(): Promise<void> {
    const database = await this.database();
    if (database.inTransaction) database.exec('rollback');
  }
}

/** A statement's memory is outside the heap, so the collector would let thousands of spent ones pile up. */
function reusingStatements(database: Database.Database): SqliteDatabase {
  const statements = new LRUCache<string, Database.Statement>({
    max: STATEMENTS_KEPT,
    memoMethod: (sql) => database.prepare(sql),
  });
  return {
    prepare: (sql) => statements.memo(sql),
    close: () => void database.close(),
    get inTransaction() {
      return database.inTransaction;
    },
  };
}

/** SQLite's DDL is transactional. Saying so makes a migration atomic, and locks out a second migrator. */
class AtomicMigrationAdapter extends SqliteAdapter {
  override get supportsTransactionalDdl(): boolean {
    return true;
  }
}

export function sqliteDialect(file: string): Dialect {
  let opened: Promise<Database.Database> | undefined;
  const database = (): Promise<Database.Database> => (opened ??= open(file));
  return Object.assign(new SqliteDialect({ database }), {
    createDriver: () => new SerialDriver(database),
    createAdapter: () => new AtomicMigrationAdapter(),
  });
}

async function open(file: string): Promise<Database.Database> {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  closeSync(openSync(file, 'a', 0o600));
  const database = new Database(file);
  database.exec(`pragma busy_timeout = ${BUSY_TIMEOUT_MS}`);
  await whenFree(() => database.exec('pragma journal_mode = wal'));
  // Temporal moves on once a write is acknowledged, so one must not vanish in a power cut.
  database.exec('pragma synchronous = full; pragma fullfsync = on; pragma foreign_keys = on');
  return database;
}

/** SQLite's own wait blocks the event loop, and with it heartbeats and every model's requests. */
async function whenFree(action: () => unknown): Promise<void> {
  for (let tries = 1, waited = 0; ; tries++) {
    try {
      action();
      return;
    } catch (error) {
      if (codeOf(error) !== 'SQLITE_BUSY' || waited > TIMEOUT_MS) throw error;
      waited += await sleep(Math.min(tries, 10), Math.min(tries, 10));
    }
  }
}
