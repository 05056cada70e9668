import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { Kysely } from 'kysely';
import type { Records } from '../../adapters/records/index.js';
import { sqliteDialect } from '../../adapters/records/database/sqlite.js';
import type { Tables } from '../../adapters/records/database/tables.js';
import type { Status } from '../../domain/submission/status.js';
import type { StoredMeasurement } from '../../domain/measurement/stored.js';

export const SUBMISSIONS = 10_000;
const DEPLOYED = 100;
/** Few, so that most of the first page has results. */
const PENDING = 10;

export interface Copy {
  id: string;
  status: Status;
  developer_uid: string;
}

/** The same on every run, in [0, 1), and unrelated to its neighbours. */
export function scatter(index: number): number {
  return Math.abs(Math.sin(index + 1) * 43_758.5453) % 1;
}

/** Makes up the number of submissions with copies of one, oldest first. Names, labels, statuses and results differ. */
export async function copyOriginal(records: Records, file: string, original: string): Promise<Copy[]> {
  const { request, gate } = (await records.submissions.get(original))!;
  const copies: Copy[] = [];
  for (let index = 1; index < SUBMISSIONS; index++) {
    const developer_uid = `developer-${index % 200}`;
    const model_repo = `lab-${index % 200}/mistral-${index % 2000}`;
    const labels = { team: `team-${index % 10}`, experiment: `sweep-${Math.floor(index / 20)}`, origin: 'nightly' };
    const own = { ...request, model_repo, model_name: `Storyteller ${index}`, labels };
    const { submission } = await records.submissions.create({ model_repo, developer_uid, gate, request: own });
    copies.push({ id: submission.id, status: statusOf(index), developer_uid });
    // libsql frees its statements only between turns of the event loop.
    await yieldToOthers();
  }
  await fill(file, original, await records.measurements.of([original]), copies);
  return copies;
}

function statusOf(index: number): Status {
  if (index >= SUBMISSIONS - PENDING) return 'pending';
  if (index >= SUBMISSIONS - PENDING - DEPLOYED) return 'deployed';
  if (index % 500 === 0) return 'cancelled';
  return index % 10 === 3 ? 'failed' : index % 4 === 1 ? 'inactive' : 'torndown';
}

/** In one transaction: stage by stage, it would take half a million. */
async function fill(file: string, original: string, measured: StoredMeasurement[], copies: Copy[]): Promise<void> {
  const db = new Kysely<Tables>({ dialect: sqliteDialect(file) });
  const filled = db.transaction().execute(async (trx) => {
    const results = await trx
      .selectFrom('submissions')
      .select(['phase', 'inspected', 'manifest', 'stages', 'verification', 'latency_check'])
      .where('id', '=', original)
      .executeTakeFirstOrThrow();
    for (const [index, { id, status }] of copies.entries()) {
      if (status === 'pending') continue;
      const health = status === 'deployed' ? 'healthy' : null;
      const columns = { ...results, status, health, status_reason: `It is ${status}` } as const;
      await trx.updateTable('submissions').set(columns).where('id', '=', id).execute();
      const rows = measured.map((each) => ({
        ...each,
        submission_id: id,
        fenced: 1,
        settings: JSON.stringify(each.settings),
        findings: JSON.stringify(varied(each, scatter(index))),
      }));
      await trx.insertInto('measurements').values(rows).execute();
      await yieldToOthers();
    }
  });
  await filled.finally(() => db.destroy());
}

function varied({ kind, findings }: StoredMeasurement, share: number): StoredMeasurement['findings'] {
  if (kind === 'safety') {
    const flagged = Math.round(0.3 * share * findings.samples);
    return { ...findings, flagged, safe: findings.samples - flagged, categories: { violence: flagged } };
  }
  if (kind === 'evaluation') return findings;
  // The original is too small to reach the latency budget, and so has no throughput within it.
  const throughput = 0.4 + 1.5 * share;
  const levels = findings.levels.map((level) => ({
    ...level,
    throughput,
    latency_mean: level.batch_size / throughput,
  }));
  return { ...findings, levels };
}
