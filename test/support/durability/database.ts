import { copyFileSync, existsSync, rmSync } from 'node:fs';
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

/** Of one that nobody is writing to. */
export function copyDatabase(from: string, to: string) {
  for (const suffix of ['', '-wal', '-shm']) rmSync(to + suffix, { force: true });
  for (const suffix of ['', '-wal']) if (existsSync(from + suffix)) copyFileSync(from + suffix, to + suffix);
}
