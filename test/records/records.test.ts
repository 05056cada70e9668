import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'libsql';
import { afterAll, describe, expect, it } from 'vitest';
import { openRecords } from '../../adapters/records/index.js';
import { adminKeyOf, apiKeyOf } from '../../adapters/settings/api-key.js';
import { loadSettings } from '../../adapters/settings/load.js';
import { databaseName } from '../../domain/settings/database-url.js';
import { fresh, recordsContract } from './contract.js';

const folder = mkdtempSync(join(tmpdir(), 'slipway-records-'));
afterAll(() => rmSync(folder, { recursive: true }));

let files = 0;
describe('on SQLite', () => recordsContract(() => join(folder, `${++files}.db`)));

describe('opening', () => {
  it('refuses a database that a newer version has migrated', async () => {
    const file = join(folder, 'records.db');
    await (await openRecords(file)).close();
    new Database(file).exec("insert into kysely_migration values ('9999-future', '2100-01-01T00:00:00Z')");
    await expect(openRecords(file)).rejects.toThrow(/a newer Slipway has written to it/);
  });

  it('makes what an older version stored searchable', async () => {
    const file = join(folder, 'older.db');
    const older = await openRecords(file);
    for (let n = 0; n < 201; n++)
      await older.submissions.create({ ...fresh('acme/plain'), model_repo: n % 200 ? 'acme/plain' : 'acme/Élan' });
    await older.close();
    new Database(file).exec(`drop table search_texts; drop table sent_signals;
      drop index measurements_outcome; drop index submissions_changed;
      delete from kysely_migration where name = '0018-console'`);
    const records = await openRecords(file);
    expect(await records.submissions.list({ q: 'ACME/elan', limit: 9 })).toMatchObject([
      { number: 201 },
      { number: 1 },
    ]);
    await records.close();
  });

  it('names a file that is no database', async () => {
    writeFileSync(join(folder, 'notes.db'), 'some notes, and nothing like a database'.repeat(9));
    await expect(openRecords(join(folder, 'notes.db'))).rejects.toThrow(/Cannot open the database .*notes\.db/);
  });
});

describe('the settings', () => {
  const databaseOf = (database: string, env = {}) => {
    writeFileSync(join(folder, 'slipway.yaml'), JSON.stringify({ database }));
    return loadSettings(undefined, { SLIPWAY_HOME: folder, ...env }).database;
  };

  it('take a file or an address, and SLIPWAY_DATABASE_URL before either', () => {
    const url = 'postgresql://me:s%40cret@db:5432/slipway?password=s3cret';
    expect(databaseOf('my.db')).toBe(join(folder, 'my.db'));
    expect(databaseOf(url, { SLIPWAY_DATABASE_URL: '' })).toBe(url);
    expect(databaseOf('my.db', { SLIPWAY_DATABASE_URL: `${url}\n` })).toBe(url);
    expect(databaseName(url)).toBe('postgres://me@db:5432/slipway');
  });

  it.each([
    'postgres://me:12/s3cret@db/slipway',
    'postgres://me:12?s3cret@db/slipway',
    'postgres://me:12#s3cret@db/slipway',
    'postgres://me:s3cret%@db/slipway',
    'postgres:/me:s3cret@db/slipway',
    'mysql://me:s3cret@db/slipway',
    'host=db password=s3cret',
  ])('refuse %s without repeating it', (text) => {
    expect(() => databaseOf(text)).toThrow(/^(?![^]*s3cret)[^]*database: must be a file, or postgres:/);
    expect(() => databaseOf('my.db', { SLIPWAY_DATABASE_URL: text })).toThrow(
      /^(?![^]*s3cret)SLIPWAY_DATABASE_URL must/,
    );
  });

  it("take SLIPWAY_ADMIN_KEY in place of the home's key, unless it is short", () => {
    expect(adminKeyOf(folder, { SLIPWAY_ADMIN_KEY: `${'k'.repeat(24)}\n` })).toBe('k'.repeat(24));
    expect(adminKeyOf(folder, { SLIPWAY_ADMIN_KEY: '' })).toBe(apiKeyOf(folder));
    expect(() => adminKeyOf(folder, { SLIPWAY_ADMIN_KEY: 'k'.repeat(23) })).toThrow(/at least 24/);
  });
});
