import { setImmediate as yieldToOthers } from 'node:timers/promises';
import type { Kysely, Transaction } from 'kysely';
import { TooManyPending } from '../../../domain/support/errors.js';
import { AlreadyDeleted } from '../../../domain/submission/deletion.js';
import { serviceName, submissionId } from '../../../domain/submission/ids.js';
import type { Gate } from '../../../domain/submission/run.js';
import { OPEN_STATUSES, type OpenStatus, type Status } from '../../../domain/submission/status.js';
import type { Submission } from '../../../domain/submission/stored.js';
import type { SubmissionRequest } from '../../../domain/submission/request.js';
import { keyDigestOf, repoDigestOf } from '../deletion/tables.js';
import { countSubmitted } from '../following/follows.js';
import { appendEvents } from './events.js';
import { keepToken } from './hub-tokens.js';
import { MAX_INTEGER, type SubmissionRow, type Tables } from '../database/tables.js';
import { indexForSearch, matching } from './search.js';
import { useUploads } from '../upload/uses.js';

export interface NewSubmission {
  model_repo: string;
  developer_uid: string;
  request: SubmissionRequest;
  gate: Gate;
  idempotency_key?: string;
  sealed_token?: string;
  /** The follow that found it. */
  follow_id?: string;
}

interface Inserted {
  submission: Submission;
  created: boolean;
}

export interface SubmissionFilter {
  status?: Status[];
  model_repo?: string;
  developer_uid?: string;
  /** Text in one of its names, whatever the case and the accents. */
  q?: string;
  labels?: [key: string, value: string][];
  /** A submission's `number`. */
  before?: number;
  limit: number;
}

const IDS_AT_ONCE = 200;
const OPEN_COLUMNS = ['id', 'status', 'phase', 'service_name', 'engine', 'health', 'sleep'] as const;
export type OpenSubmission = Pick<Submission, (typeof OPEN_COLUMNS)[number]>;

export function fromRow({ version, idempotency_key, fenced, ...row }: SubmissionRow): Submission {
  const parsed = <Value>(json: string | null): Value => JSON.parse(json ?? 'null') as Value;
  return {
    ...row,
    request: parsed(row.request),
    gate: parsed(row.gate),
    inspected: parsed(row.inspected),
    manifest: parsed(row.manifest),
    stages: parsed(row.stages),
    verification: parsed(row.verification),
    latency_check: parsed(row.latency_check),
    engine_start: parsed(row.engine_start),
  };
}

/**
 * With an idempotency key that its developer has used before, returns that submission instead, or throws
 * `AlreadyDeleted`. Throws `TooManyPending`.
 */
export async function insertSubmission(
  trx: Transaction<Tables>,
  { sealed_token, follow_id, ...fresh }: NewSubmission,
  maxPending: number,
): Promise<Inserted> {
  const { developer_uid, idempotency_key, request } = fresh;
  if (idempotency_key !== undefined) {
    const earlier = await trx
      .selectFrom('submissions')
      .selectAll()
      .where((row) => row.and({ developer_uid, idempotency_key }))
      .executeTakeFirst();
    if (earlier) return { submission: fromRow(earlier), created: false };
    const deleted = await trx
      .selectFrom('deletions')
      .select('id')
      .where('key_digest', '=', keyDigestOf(developer_uid, idempotency_key))
      .executeTakeFirst();
    if (deleted) throw new AlreadyDeleted(deleted.id);
  }

  const { pending } = await trx
    .selectFrom('submissions')
    .select(({ fn }) => fn.countAll().as('pending'))
    .where((row) => row.and({ status: 'pending', developer_uid }))
    .executeTakeFirstOrThrow();
  if (Number(pending) >= maxPending) {
    throw new TooManyPending(
      `${developer_uid} has ${String(pending)} pending submissions, and the setting max_pending allows ${maxPending}. ` +
        'Wait for some to finish, or cancel them.',
    );
  }

  const now = new Date().toISOString();
  const status = 'pending';
  const reason = 'Submitted';
  const row = await trx
    .insertInto('submissions')
    .values({
      ...fresh,
      ...(await nextNames(trx, fresh.model_repo)),
      request: JSON.stringify(request),
      gate: JSON.stringify(fresh.gate),
      engine: fresh.gate.hardware.engine,
      replicas: fresh.gate.hardware.replicas,
      created_at: now,
      status,
      status_reason: reason,
      status_actor: developer_uid,
      status_changed_at: now,
      phase: 0,
      fenced: 0,
      deployment: 1,
      stages: '[]',
    })
    .returningAll()
    .executeTakeFirstOrThrow();

  await indexForSearch(trx, [fromRow(row)]);
  await useUploads(trx, row.id, fresh);
  if (follow_id) await countSubmitted(trx, follow_id, row.id);
  if (sealed_token) await keepToken(trx, row.id, sealed_token);
  const labels = Object.entries(request.labels ?? {}).map(([key, value]) => ({
    submission_id: row.id,
    key,
    value,
  }));
  if (labels.length > 0) await trx.insertInto('labels').values(labels).execute();
  const message = `${status}: Submitted ${request.model_repo} as ${row.id}`;
  await appendEvents(trx, row.id, [
    { key: '0:status', type: 'status', source: 'slipway', message, status, reason, actor: developer_uid },
  ]);
  return { submission: fromRow(row), created: true };
}

/** Inserts and reads submissions. After the insert, only `Phases` changes where one stands. */
export class Submissions {
  constructor(private readonly db: Kysely<Tables>) {}

  create(fresh: NewSubmission, maxPending = Infinity): Promise<Inserted> {
    return this.db.transaction().execute((trx) => insertSubmission(trx, fresh, maxPending));
  }

  /** What the repo's next submission would be called. */
  nextNames(repo: string): Promise<Pick<Submission, 'id' | 'service_name'>> {
    return nextNames(this.db, repo);
  }

  async get(id: string): Promise<Submission | undefined> {
    const row = await this.db.selectFrom('submissions').selectAll().where('id', '=', id).executeTakeFirst();
    return row && fromRow(row);
  }

  async ids(): Promise<string[]> {
    return (await this.db.selectFrom('submissions').select('id').execute()).map(({ id }) => id);
  }

  /** Those of `ids` that exist. */
  async many(ids: string[]): Promise<Submission[]> {
    const found: Submission[] = [];
    for (let at = 0; at < ids.length; at += IDS_AT_ONCE) {
      const query = this.db.selectFrom('submissions').selectAll();
      found.push(...(await query.where('id', 'in', ids.slice(at, at + IDS_AT_ONCE)).execute()).map(fromRow));
      // SQLite reads on the caller's thread.
      await yieldToOthers();
    }
    return found;
  }

  /** Notes a request to the model, or the end of a use, from which `deployed_ttl` counts. */
  async touch(id: string): Promise<void> {
    const last_used_at = new Date().toISOString();
    await this.db
      .transaction()
      .execute((trx) => trx.updateTable('submissions').set({ last_used_at }).where('id', '=', id).execute());
  }

  /** Newest first. */
  async list(filter: SubmissionFilter): Promise<Submission[]> {
    const { status, model_repo, developer_uid, labels = [], q, before, limit } = filter;
    let query = this.db.selectFrom('submissions').selectAll().orderBy('number', 'desc').limit(limit);
    if (status?.length) query = query.where('status', 'in', status);
    if (model_repo !== undefined) query = query.where('model_repo', '=', model_repo);
    if (developer_uid !== undefined) query = query.where('developer_uid', '=', developer_uid);
    if (q) query = query.where(await matching(this.db, q));
    if (before !== undefined) query = query.where('number', '<', Math.min(before, MAX_INTEGER));
    for (const [key, value] of labels) {
      // Asked row by row, newest first, so that a common label does not have all its submissions read and sorted.
      query = query.where((row) => {
        const own = row.selectFrom('labels').select('key').whereRef('submission_id', '=', 'submissions.id');
        return row.exists(own.where('key', '=', key).where('value', '=', value));
      });
    }
    return (await query.execute()).map(fromRow);
  }

  /** The phase of each submission that has the status, by id and oldest first. */
  async phasesOf(status: Status, { isAsleep = false } = {}): Promise<Map<string, number>> {
    const all = this.db.selectFrom('submissions').select(['id', 'phase']).where('status', '=', status);
    const query = isAsleep ? all.where('sleep', 'is not', null) : all;
    return new Map((await query.orderBy('number').execute()).map(({ id, phase }) => [id, phase]));
  }

  async openWithLabel(key: string): Promise<Submission[]> {
    const labelled = this.db.selectFrom('labels').select('submission_id').where('key', '=', key);
    const query = this.db.selectFrom('submissions').selectAll().where('id', 'in', labelled);
    return (await query.where('status', 'in', OPEN_STATUSES).execute()).map(fromRow);
  }

  /** Their ids, the last to fail first. */
  async failedSince(time: string): Promise<string[]> {
    const failed = this.db.selectFrom('submissions').select('id').where('status', '=', 'failed');
    const rows = await failed.where('status_changed_at', '>', time).orderBy('status_changed_at', 'desc').execute();
    return rows.map(({ id }) => id);
  }

  /** Every submission that should have a running workflow, or some of those. */
  open(statuses: readonly OpenStatus[] = OPEN_STATUSES): Promise<OpenSubmission[]> {
    return this.db
      .selectFrom('submissions')
      .select(OPEN_COLUMNS)
      .where('status', 'in', statuses)
      .orderBy('number')
      .execute();
  }
}

async function nextNames(
  trx: Kysely<Tables>,
  repo: string,
): Promise<Pick<SubmissionRow, 'number' | 'version' | 'id' | 'service_name'>> {
  const sha256 = repoDigestOf(repo);
  const kept = trx.selectFrom('submissions').select(['number', 'version']).limit(1);
  const deleted = trx.selectFrom('deletions').select(['number', 'version']).limit(1);
  const number = Math.max(
    (await kept.orderBy('number', 'desc').executeTakeFirst())?.number ?? 0,
    (await deleted.orderBy('number', 'desc').executeTakeFirst())?.number ?? 0,
  );
  const newest = Math.max(
    (await kept.where('model_repo', '=', repo).orderBy('version', 'desc').executeTakeFirst())?.version ?? 0,
    (await deleted.where('repo_digest', '=', sha256).orderBy('version', 'desc').executeTakeFirst())?.version ?? 0,
  );

  for (let version = newest + 1; ; version++) {
    const id = submissionId(repo, version, sha256);
    const service_name = serviceName(id);
    // One id gives one name, so a free name means a free id too.
    const taken =
      (await kept.where('service_name', '=', service_name).executeTakeFirst()) ??
      (await deleted.where('service_name', '=', service_name).executeTakeFirst());
    if (!taken) return { number: number + 1, version, id, service_name };
  }
}
