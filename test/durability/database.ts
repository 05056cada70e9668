import { rmSync } from 'node:fs';
import Database from 'libsql';

export function withDatabase<Result>(file: string, use: (database: Database.Database) => Result) {
  const database = new Database(file);
  try {
    database.exec('pragma busy_timeout = 30000');
    return use(database);
  } finally {
    database.close();
  }
}

/** A consistent copy, also of one that is in use. */
export function copyDatabase(from: string, to: string) {
  for (const suffix of ['', '-wal', '-shm']) rmSync(to + suffix, { force: true });
  withDatabase(from, (database) => database.exec(`vacuum into '${to.replaceAll("'", "''")}'`));
}
