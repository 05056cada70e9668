import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { freePort } from '../../adapters/system/ports.js';
import { ensurePackage } from '../../adapters/tools/index.js';
import { until } from './until.js';

export const POSTGRES_VERSION = '16.14';
const NOBODY = 65_534;
const run = promisify(execFile);

// PostgreSQL refuses to run as root. Nobody else can reach root's own cache, and an install cannot be moved.
const owner = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;

/** Returns its prefix. */
export function ensurePostgres() {
  const env = { ...process.env, ...(owner && { SLIPWAY_CACHE: '/var/cache/slipway-tests' }) };
  return ensurePackage({ name: 'postgresql', version: POSTGRES_VERSION }, { env });
}

/** A real PostgreSQL that listens on `host` alone, and asks for a password. `settings` are postgresql.conf's. */
export async function startPostgres({
  host = '127.0.0.1',
  password = randomBytes(16).toString('hex'),
  settings = {},
  parent = tmpdir(),
  choosePort = freePort,
} = {}) {
  const prefix = await ensurePostgres();
  const root = fs.mkdtempSync(join(parent, 'slipway-postgres-'));
  const data = join(root, 'data');
  const user = 'slipway';
  fs.writeFileSync(join(root, 'password'), password, { mode: 0o600 });
  const own = (path: string) => owner && fs.chownSync(path, owner.uid, owner.gid);
  for (const path of [root, join(root, 'password')]) own(path);
  const options = { ...owner, cwd: root, env: { PATH: '/usr/bin:/bin', LC_ALL: 'C', TZ: 'GMT' } };

  const port = await choosePort(host);
  const urlOf = (name: string) => `postgres://${user}:${password}@${host}:${port}/${name}`;
  const configuration = { listen_addresses: host, port, unix_socket_directories: '', fsync: 'off', ...settings };
  let child: ChildProcess | undefined;
  let databases = 0;
  const isUp = () => child?.exitCode === null && child.signalCode === null;

  const postgres = {
    host,
    port,
    user,
    password,
    /** Makes an empty database, and returns its URL, with the password. */
    async freshDatabase(name = `test_${++databases}`) {
      await postgres.query(`create database ${pg.escapeIdentifier(name)}`);
      return urlOf(name);
    },
    /** On a connection of its own, and not through Slipway. */
    async query(text: string, url = urlOf('postgres')) {
      const client = new pg.Client({ connectionString: url, ssl: false }).on('error', () => {});
      await client.connect();
      return (await client.query(text).finally(() => client.end())).rows;
    },
    /** Puts a file where the server can read it, and a relative path in its settings finds it. */
    addFile(name: string, content: string) {
      fs.writeFileSync(join(data, name), content, { mode: 0o600 });
      own(join(data, name));
    },
    log: () => fs.readFileSync(join(root, 'log'), 'utf8'),
    /** Its process, which is started if it is not running. */
    revive() {
      if (isUp()) return child!;
      const flags = Object.entries(configuration).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
      const log = fs.openSync(join(root, 'log'), 'a');
      child = spawn(join(prefix, 'bin/postgres'), ['-D', data, ...flags], { ...options, stdio: ['ignore', log, log] });
      fs.closeSync(log);
      return child;
    },
    async start() {
      const server = postgres.revive();
      await until('PostgreSQL answers', () => {
        if (server.exitCode !== null) throw new Error(`PostgreSQL exited:\n${postgres.log()}`);
        return postgres.query('select 1').catch(() => undefined);
      });
    },
    /** `immediate` is a crash: it recovers from its log at the next start. */
    async stop(mode: 'fast' | 'immediate' = 'fast') {
      if (!child || !isUp()) return;
      child.kill(mode === 'fast' ? 'SIGINT' : 'SIGQUIT');
      await once(child, 'exit');
    },
    async close() {
      await postgres.stop('immediate');
      fs.rmSync(root, { recursive: true, force: true });
    },
  };

  try {
    const locale = ['--encoding=UTF8', '--locale=C'];
    const login = [`--username=${user}`, `--pwfile=${join(root, 'password')}`];
    await run(
      join(prefix, 'bin/initdb'),
      ['-D', data, '--no-sync', '--auth=scram-sha-256', ...locale, ...login],
      options,
    );
    postgres.addFile('pg_hba.conf', 'host all all all scram-sha-256\n');
    await postgres.start();
  } catch (error) {
    await postgres.close();
    throw error;
  }
  return postgres;
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;
