import { isDeepStrictEqual } from 'node:util';
import type { Kysely, Updateable } from 'kysely';
import type { ResourceRequest } from '../../../domain/capacity/queue.js';
import type { NewEvent } from '../../../domain/submission/events.js';
import type { ChildKind, MeasurementOutcome } from '../../../domain/measurement/kinds.js';
import type { MeasurementRef } from '../../../domain/submission/run.js';
import {
  noFindings,
  secondsBetween,
  type StoredMeasurement,
  type StoredOf,
} from '../../../domain/measurement/stored.js';
import { measurementName } from '../../../domain/support/temporal-names.js';
import { requestClaim } from '../capacity/claims.js';
import { appendEvents } from '../submission/events.js';
import { findHolds, takeHold, useModel } from '../capacity/holds.js';
import { StalePhase } from '../stale.js';
import type { Hold, MeasurementRow, Tables } from '../database/tables.js';

export type NewMeasurement = Pick<StoredMeasurement, 'kind' | 'lease' | 'settings'>;

/** One transaction on one measurement. Changes to `measurement.findings` are saved with it. */
export interface MeasurementEdit<Kind extends ChildKind> {
  trx: Kysely<Tables>;
  measurement: StoredOf<Kind>;
  emit: (events: NewEvent[]) => Promise<void>;
}

/**
 * Begins a measurement, or resumes the last one if it stopped short under the same settings. Safe to repeat.
 * Returns false if another is under way.
 */
export async function openMeasurement(
  trx: Kysely<Tables>,
  { id: submission_id, deployment }: { id: string; deployment: number },
  { kind, lease, settings }: NewMeasurement,
): Promise<boolean> {
  const last = await newest(trx, submission_id, kind);
  if (last?.lease === lease || last?.outcome === null) return last.lease === lease;

  const started_at = new Date().toISOString();
  const open = { lease, deployment, started_at, fenced: 0, outcome: null, reason: null, ended_at: null };
  const json = JSON.stringify(settings);
  const stoppedShort = last?.outcome === 'failed' || last?.outcome === 'cancelled';
  const resumes = stoppedShort && isDeepStrictEqual(JSON.parse(last.settings), JSON.parse(json));
  if (resumes) {
    await update(trx, last, open);
  } else {
    const fresh = { number: (last?.number ?? 0) + 1, settings: json, findings: JSON.stringify(noFindings()[kind]) };
    await trx
      .insertInto('measurements')
      .values({ submission_id, kind, ...fresh, ...open })
      .execute();
  }
  const message = resumes ? 'resumed' : 'started';
  await emit(trx, { submission_id, kind, lease }, [
    { key: 'began', type: 'stage', source: kind, stage: kind, message, outcome: null },
  ]);
  return true;
}

export function openMeasurementsOf(db: Kysely<Tables>, submission_id: string): Promise<MeasurementRow[]> {
  const query = db.selectFrom('measurements').selectAll().where('submission_id', '=', submission_id);
  return query.where('outcome', 'is', null).orderBy('kind').execute();
}

export async function closeMeasurement(
  trx: Kysely<Tables>,
  row: MeasurementRow,
  outcome: MeasurementOutcome,
  reason: string,
): Promise<void> {
  const { kind, started_at } = row;
  const ended_at = new Date().toISOString();
  await update(trx, row, { outcome, reason, ended_at });
  const seconds = secondsBetween(started_at, ended_at);
  const message = `${outcome} ${outcome === 'done' ? 'in' : 'after'} ${seconds.toFixed(2)} s`;
  await emit(trx, row, [
    { key: 'reason', type: 'log', level: outcome === 'failed' ? 'warn' : 'info', source: kind, message: reason },
    { key: 'ended', type: 'stage', source: kind, stage: kind, message, outcome, seconds },
  ]);
}

/** Profiles and scorings. Every write names its lease, and is safe to repeat. Event keys need only be unique in it. */
export class Measurements {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Oldest first. */
  async of(submissionIds: string[]): Promise<StoredMeasurement[]> {
    if (submissionIds.length === 0) return [];
    const query = this.db.selectFrom('measurements').selectAll().where('submission_id', 'in', submissionIds);
    return (await query.orderBy('started_at').orderBy('kind').orderBy('number').execute()).map(fromRow);
  }

  /** The submissions that are being measured. */
  async underWay(): Promise<string[]> {
    const query = this.db.selectFrom('measurements').select('submission_id').distinct().where('outcome', 'is', null);
    return (await query.execute()).map(({ submission_id }) => submission_id);
  }

  current<Kind extends ChildKind>(at: MeasurementRef<Kind>): Promise<StoredOf<Kind>> {
    return this.edit(at, ({ measurement }) => Promise.resolve(measurement));
  }

  save<Kind extends ChildKind>(
    at: MeasurementRef<Kind>,
    findings: Partial<StoredOf<Kind>['findings']>,
    events: NewEvent[] = [],
  ): Promise<void> {
    return this.edit(at, async ({ measurement, emit }) => {
      Object.assign(measurement.findings, findings);
      await emit(events);
    });
  }

  log(at: MeasurementRef, ...events: NewEvent[]): Promise<void> {
    return this.save(at, {}, events);
  }

  hold(at: MeasurementRef, hold: Omit<Hold, 'holder'>): Promise<boolean> {
    return this.edit(at, ({ trx }) => takeHold(trx, { ...hold, holder: measurementName(at) }));
  }

  claim(at: MeasurementRef, hold: Hold, request: ResourceRequest): Promise<void> {
    return this.edit(at, ({ trx }) => requestClaim(trx, hold, request));
  }

  use(at: MeasurementRef, id: string): Promise<boolean> {
    return this.edit(at, ({ trx }) => useModel(trx, id, measurementName(at)));
  }

  /** Begins the clean-up. Nothing can be added to the holds that it returns. Undefined if it has ended. */
  fence(at: MeasurementRef): Promise<Hold[] | undefined> {
    return this.whileOpen(at, async (trx, row) => {
      await update(trx, row, { fenced: 1 });
      return findHolds(trx, { holder: measurementName(at) });
    });
  }

  close(at: MeasurementRef, outcome: MeasurementOutcome, reason: string): Promise<void> {
    return this.whileOpen(at, (trx, row) => closeMeasurement(trx, row, outcome, reason));
  }

  /** Throws `StalePhase` once the measurement is being cleaned up. */
  async edit<Kind extends ChildKind, Result>(
    at: MeasurementRef<Kind>,
    change: (edit: MeasurementEdit<Kind>) => Promise<Result>,
  ): Promise<Result> {
    const done = await this.whileOpen(at, async (trx, row) => {
      if (row.fenced) return undefined;
      const measurement = fromRow(row) as StoredOf<Kind>;
      const result = await change({ trx, measurement, emit: (events) => emit(trx, at, events) });
      const findings = JSON.stringify(measurement.findings);
      if (findings !== row.findings) await update(trx, row, { findings });
      return { result };
    });
    if (!done) throw new StalePhase(`${measurementName(at)} has been stopped`);
    return done.result;
  }

  private whileOpen<Result>(
    { submission_id, kind, lease }: MeasurementRef,
    change: (trx: Kysely<Tables>, row: MeasurementRow) => Promise<Result>,
  ): Promise<Result | undefined> {
    return this.db.transaction().execute(async (trx) => {
      const row = await newest(trx, submission_id, kind);
      return row?.lease === lease && row.outcome === null ? change(trx, row) : undefined;
    });
  }
}

function fromRow({ fenced, settings, findings, ...row }: MeasurementRow): StoredMeasurement {
  const parsed = { settings: JSON.parse(settings) as unknown, findings: JSON.parse(findings) as unknown };
  return { ...row, ...parsed } as StoredMeasurement;
}

function newest(db: Kysely<Tables>, submission_id: string, kind: ChildKind): Promise<MeasurementRow | undefined> {
  const query = db.selectFrom('measurements').selectAll();
  return query
    .where((row) => row.and({ submission_id, kind }))
    .orderBy('number', 'desc')
    .limit(1)
    .executeTakeFirst();
}

async function update(
  trx: Kysely<Tables>,
  { submission_id, kind, number }: MeasurementRow,
  columns: Updateable<MeasurementRow>,
): Promise<void> {
  const query = trx.updateTable('measurements').set(columns);
  await query.where((row) => row.and({ submission_id, kind, number })).execute();
}

function emit(trx: Kysely<Tables>, { submission_id, kind, lease }: MeasurementRef, events: NewEvent[]): Promise<void> {
  const keyed = events.map((event) => ({ ...event, key: `${kind}:${lease}:${event.key}` }));
  return appendEvents(trx, submission_id, keyed);
}
