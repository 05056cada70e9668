import { setTimeout as sleep } from 'node:timers/promises';
import {
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  sql,
  type CompiledQuery,
  type DatabaseConnection,
  type Dialect,
  type Driver,
  type Kysely,
  type MigrationLockOptions,
  type QueryResult,
} from 'kysely';
import pg from 'pg';
import { databaseName } from '../../../domain/settings/database-url.js';
import { codeOf, messageOf, Outage } from '../../../domain/support/errors.js';

/** How long a process that is frozen or cut off keeps a lock. Then the server ends its session. */
const SILENCE_MS = 10_000;
/** How long the server may take to answer, which includes waiting for the locks of silent processes. */
const ANSWER_MS = 60_000;
const CONNECT_MS = 10_000;
/** Long enough that callers never hear of a quick restart. */
const RECONNECT_MS = 5000;
/** "slipway" in ASCII. */
const WRITE_LOCK = 0x73_6c_69_70_77_61_79n;

// A stricter isolation level would take its snapshot before the lock, and miss the transaction that it waited for.
const BEGIN = `begin isolation level read committed;
  set local idle_in_transaction_session_timeout = ${SILENCE_MS};
  set local tcp_user_timeout = ${SILENCE_MS};
  select pg_advisory_xact_lock(${WRITE_LOCK})`;

/** SQLSTATEs of a server that is unreachable, full, failing to write, stopping or starting, or has become a standby. */
const PASSING_STATES = /^(08|53|57|58|25P03|25006|55P03)/;
const VARIABLES = ['PGPASSWORD', 'PGSSLMODE', 'PGSSLROOTCERT', 'PGSSLCERT', 'PGSSLKEY'];

export function postgresDialect(url: string, env: NodeJS.ProcessEnv): Dialect {
  return {
    createDriver: () => new SerialDriver(poolFor(url, env), databaseName(url)),
    createAdapter: () => new ExpiringLockAdapter(),
    createQueryCompiler: () => new PostgresQueryCompiler(),
    createIntrospector: (db) => new PostgresIntrospector(db),
  };
}

function poolFor(url: string, env: NodeJS.ProcessEnv): pg.Pool {
  const target = new URL(url);
  for (const variable of VARIABLES) {
    const name = variable.slice(2).toLowerCase();
    const value = env[variable];
    const given = target.searchParams.has(name) || (name === 'password' && target.password);
    if (value && !given) target.searchParams.set(name, value);
  }
  // So that `sslmode` means what it means to psql.
  target.searchParams.set('uselibpqcompat', 'true');
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: target.href,
    fallback_application_name: 'slipway',
    connectionTimeoutMillis: CONNECT_MS,
    query_timeout: ANSWER_MS,
    types,
  });
  // An error that nobody listens for ends the process. The next query on that connection reports it.
  const ignore = (): void => {};
  return pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));
}

/** Kysely's migration lock belongs to the session, so it is the session that must expire. */
class ExpiringLockAdapter extends PostgresAdapter {
  override async acquireMigrationLock(db: Kysely<unknown>, options: MigrationLockOptions): Promise<void> {
    await sql`set idle_session_timeout = ${sql.lit(SILENCE_MS)}`.execute(db);
    await super.acquireMigrationLock(db, options);
  }

  override async releaseMigrationLock(db: Kysely<unknown>, options: MigrationLockOptions): Promise<void> {
    await super.releaseMigrationLock(db, options);
    await sql`reset idle_session_timeout`.execute(db);
  }
}

/**
 * Transactions run one at a time. A process queues its own before they take a connection: waiting at the server, they
 * would leave none for reads, and if the process froze each in turn would keep the lock until it expired.
 */
class SerialDriver implements Driver {
  private lastTurn = Promise.resolve();

  constructor(
    private readonly pool: pg.Pool,
    private readonly name: string,
  ) {}

  async init(): Promise<void> {}

  acquireConnection(): Promise<Session> {
    return Promise.resolve(new Session(this.pool, this.name));
  }

  async beginTransaction(session: Session): Promise<void> {
    const before = this.lastTurn;
    this.lastTurn = new Promise((resolve) => (session.endTurn = resolve));
    await before;
    await session.query(BEGIN).catch((error: unknown) => {
      session.lose(error);
      throw error;
    });
  }

  async commitTransaction(session: Session): Promise<void> {
    const { command } = await session.query('commit');
    if (command !== 'COMMIT') throw new Error('The transaction went on after an error, and was rolled back');
    session.endTurn();
  }

  async rollbackTransaction(session: Session): Promise<void> {
    // Closing the connection rolls back too, and the error that led here is the one to report.
    await session.query('rollback').then(session.endTurn, (error: unknown) => session.lose(error));
  }

  releaseConnection(session: Session): Promise<void> {
    session.release();
    return Promise.resolve();
  }

  destroy(): Promise<void> {
    return this.pool.end();
  }
}

/** Takes a connection at its first statement. That is a read or a `begin`, so it alone is safe to send again. */
class Session implements DatabaseConnection {
  endTurn = (): void => {};
  private client: pg.PoolClient | undefined;
  private lost: { error: unknown } | undefined;
  private readonly giveUpAt = performance.now() + RECONNECT_MS;

  constructor(
    private readonly pool: pg.Pool,
    private readonly name: string,
  ) {}

  async executeQuery<Row>({ sql: text, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
    const { command, rowCount, rows } = await this.query(text, [...parameters]);
    return { rows: rows as Row[], numAffectedRows: command === 'SELECT' ? undefined : BigInt(rowCount ?? 0) };
  }

  streamQuery(): never {
    throw new Error('The records are not streamed');
  }

  async query(text: string, parameters: unknown[] = []): Promise<pg.QueryResult> {
    if (this.lost) throw this.lost.error;
    const isFirst = this.client === undefined;
    for (let tries = 0; ; tries++) {
      try {
        this.client ??= await this.pool.connect();
        return await this.client.query(text, parameters);
      } catch (error) {
        if (!isOutage(error)) throw error;
        this.client?.release(true);
        this.client = undefined;
        if (!isFirst || (tries > 0 && performance.now() > this.giveUpAt)) {
          const why = messageOf(error) || codeOf(error);
          this.lose(new Outage(`Cannot reach the database ${this.name}: ${why}`, { cause: error }));
          throw this.lost!.error;
        }
        await sleep(Math.min(50 * tries, 250));
      }
    }
  }

  /** Closes the connection. Whatever is asked after this fails with `error`. */
  lose(error: unknown): void {
    this.lost ??= { error };
    this.release();
  }

  release(): void {
    this.client?.release(this.lost !== undefined);
    this.client = undefined;
    this.endTurn();
  }
}

/** As against a wrong password, certificate or statement, which waiting does not mend. */
function isOutage(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) {
    // On a full disk, a session that cannot write its cache ends with no state of its own.
    return PASSING_STATES.test(error.code ?? '') || (error.code === 'XX000' && error.severity === 'FATAL');
  }
  const { syscall = 'open' } = error as NodeJS.ErrnoException;
  if (syscall !== 'open' || error instanceof AggregateError || codeOf(error) === 'ECONNRESET') return true;
  // pg gives its own errors no code.
  return /Connection terminated|timeout|not queryable/.test(messageOf(error));
}
