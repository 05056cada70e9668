import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { openRecords } from '../../adapters/records/index.js';
import { MIGRATIONS } from '../../adapters/records/database/migrations.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import { fresh, line, recordsContract } from './contract.js';
import { startPostgres, type Postgres } from '../support/postgres.js';
import { until } from '../support/until.js';
import { makeCertificate } from '../stack/certificates.js';
import { Programs } from '../stack/programs.js';

const folder = mkdtempSync(join(tmpdir(), 'slipway-records-'));
const programs = new Programs();
let postgres: Postgres;

beforeAll(async () => {
  // An operator may have made this the default, under which a waiting transaction would read stale rows.
  postgres = await startPostgres({ settings: { default_transaction_isolation: 'repeatable read' } });
});
afterAll(async () => {
  await programs.close();
  await postgres?.close();
  rmSync(folder, { recursive: true });
});

async function open(url: string, env = {}) {
  const records = await openRecords(url, env);
  onTestFinished(() => records.close());
  return records;
}

const failureOf = (url: string, env = {}) =>
  open(url, env).then(
    () => expect.unreachable(),
    (error: Error) => error,
  );

describe('on PostgreSQL', () => recordsContract(() => postgres.freshDatabase()));

describe('migrating', () => {
  it('is done once when several begin together, and leaves no lock', async () => {
    const url = await postgres.freshDatabase();
    await Promise.all(Array.from({ length: 8 }, () => open(url)));
    const applied = await postgres.query('select name from kysely_migration order by name', url);
    expect(applied.map(({ name }) => name)).toEqual(Object.keys(MIGRATIONS));
    expect(await postgres.query("select from pg_locks where locktype = 'advisory'")).toEqual([]);
  });

  it('refuses a database that a newer version has migrated', async () => {
    const url = await postgres.freshDatabase();
    await open(url);
    await postgres.query("insert into kysely_migration values ('9999-future', '2100-01-01T00:00:00Z')", url);
    expect((await failureOf(url)).message).toMatch(/a newer Slipway has written to it/);
  });
});

describe('logging in', () => {
  it('takes the password from PGPASSWORD, and names a wrong one without showing it', async () => {
    const url = await postgres.freshDatabase();
    const bare = url.replace(`:${postgres.password}`, '');
    await open(bare, { PGPASSWORD: postgres.password });
    await open(url, { PGPASSWORD: 'of another server' });
    expect((await failureOf(bare)).message).toBe(
      `Cannot open the database ${bare}: it wants a password. Set PGPASSWORD.`,
    );
    for (const wrong of [url.replace(postgres.password, 's3cret'), `${bare}?password=s3cret`]) {
      const failure = await failureOf(wrong);
      expect(failure).toBeInstanceOf(Refusal);
      expect(failure.message).toContain(`${bare}: password authentication failed`);
      expect(inspect(failure, { depth: 9 })).not.toContain('s3cret');
    }
  });

  it('takes a password of awkward characters either way', async () => {
    const url = await postgres.freshDatabase();
    const password = 'p@ss/w?rd #100% +é&=';
    await postgres.query(`create role awkward superuser login password '${password}'`);
    const login = `${postgres.user}:${postgres.password}`;
    await open(url.replace(login, 'awkward'), { PGPASSWORD: password });
    await open(url.replace(login, `awkward:${encodeURIComponent(password)}`));
  });

  it('follows sslmode', async () => {
    const url = await postgres.freshDatabase();
    expect((await failureOf(`${url}?sslmode=require`)).message).toMatch(/does not support SSL/);

    const authority = makeCertificate(folder, 'authority');
    const stranger = makeCertificate(folder, 'stranger');
    const { cert, key } = makeCertificate(folder, 'postgres', authority);
    postgres.addFile('server.crt', cert);
    postgres.addFile('server.key', key);
    await postgres.query('alter system set ssl = on');
    await postgres.query('select pg_reload_conf()');
    await until('TLS is on', async () => (await postgres.query('show ssl'))[0].ssl === 'on');

    await open(`${url}?sslmode=require`);
    await open(`${url}?sslmode=verify-full&sslrootcert=${authority.certFile}`);
    await open(url, { PGSSLMODE: 'verify-full', PGSSLROOTCERT: authority.certFile });
    const sessions = await postgres.query(
      "select ssl from pg_stat_ssl join pg_stat_activity using (pid) where application_name = 'slipway'",
    );
    expect(sessions).toEqual([{ ssl: true }, { ssl: true }, { ssl: true }]);
    const failure = await failureOf(url, { PGSSLMODE: 'verify-full', PGSSLROOTCERT: stranger.certFile });
    expect(failure).toBeInstanceOf(Refusal);
    expect(failure.message).toMatch(/certificate/);
  });
});

describe('a lost connection', () => {
  const dropAll = "select pg_terminate_backend(pid, 5000) from pg_stat_activity where application_name = 'slipway'";

  it('goes unnoticed if it was idle, and undoes a transaction that was under way', async () => {
    const records = await open(await postgres.freshDatabase());
    await postgres.query(dropAll);
    const { id } = (await records.submissions.create(fresh('a/b'))).submission;
    const at = { submission_id: id, kind: 'profile', lease: 'one' } as const;
    await records.phases.measure({ submission_id: id, phase: 0 }, { ...at, settings: {} }, () => line('begun'));

    const cut = records.measurements.edit(at, async ({ emit }) => {
      await emit([line('first half')]);
      await postgres.query(dropAll);
      await emit([line('second half')]);
    });
    await expect(cut).rejects.toThrow(Outage);
    await records.events.append(id, [line('afterwards')]);
    const log = (await records.events.after(id, 0, 9)).map(({ message }) => message);
    expect(log.slice(-2)).toEqual(['begun', 'afterwards']);
  });

  it('is an outage while the server is down, and mends when it is back', async () => {
    const url = await postgres.freshDatabase();
    const records = await open(url);
    await postgres.stop('immediate');
    const calls = [records.events.lastCursor(), ...[1, 2, 3].map(() => records.submissions.create(fresh('a/b')))];
    const failures = await Promise.all(calls.map((call) => call.catch((error: unknown) => error)));
    await postgres.start();
    for (const failure of failures) expect(failure).toBeInstanceOf(Outage);
    expect(String(failures[1])).toMatch(/Cannot reach the database postgres:\/\/slipway@127.*ECONNREFUSED/);
    expect(inspect(failures, { depth: 9 })).not.toContain(postgres.password);
    expect((await records.submissions.create(fresh('a/b'))).submission.id).toBe('a-b_v1');
  });
});

it('takes the lock from a frozen process, which blocks no read and commits nothing when it wakes', async () => {
  const url = await postgres.freshDatabase();
  const records = await open(url);
  const script = `
    const { openRecords } = await import(${JSON.stringify(new URL('../../dist/adapters/records/index.js', import.meta.url))});
    const { claims, revocations, close } = await openRecords(process.env.URL);
    const hold = { kind: 'slot', name: 'frozen', holder: 'frozen', lease: '' };
    // The needs are serialized inside the transaction, after the hold is written.
    const needs = { toJSON: () => (console.log('freezing'), process.kill(process.pid, 'SIGSTOP')) };
    const [first, ...queued] = [claims.request(hold, { needs }), ...[1, 2, 3].map(() => revocations.revoke(hold))];
    await first.catch((error) => console.log(error.name));
    await Promise.all(queued).finally(close);`;
  const frozen = programs.start([process.execPath, '--input-type=module', '-e', script], { URL: url });
  await frozen.says(/freezing/);

  const writes = Promise.all(Array.from({ length: 30 }, () => records.submissions.create(fresh('a/b'))));
  const locks = "select granted from pg_locks where locktype = 'advisory' order by granted";
  await until('a writer waits', async () => (await postgres.query(locks)).length > 1);
  expect(await records.holds.find()).toEqual([]);
  expect(await postgres.query(locks)).toEqual([{ granted: false }, { granted: true }]);
  expect(await writes).toHaveLength(30);

  frozen.child.kill('SIGCONT');
  expect([await frozen.exited, frozen.output()]).toEqual([0, 'freezing\nOutage\n']);
  expect(await records.holds.find()).toEqual([]);
  expect(await records.revocations.isRevoked({ name: 'frozen', lease: '' })).toBe(true);
});

it('takes a session that ends as on a full disk for an outage', async () => {
  const fields = Buffer.from('SFATAL\0CXX000\0Mcould not write init file\0\0');
  const head = Buffer.from([...Buffer.from('E'), 0, 0, 0, fields.length + 4]);
  const server = createServer((socket) => socket.once('data', () => socket.end(Buffer.concat([head, fields]))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const url = `postgres://slipway:secret@127.0.0.1:${server.address().port}/slipway`;
  await expect(openRecords(url, {})).rejects.toBeInstanceOf(Outage);
});
