import type { Kysely } from 'kysely';
import type { BattleRun } from '../../../domain/arena/api.js';
import type { BattleOutcome } from '../../../domain/arena/outcomes.js';
import { dropHolds, useModel } from '../capacity/holds.js';
import { appendOutcomes } from './outcomes.js';
import { StalePhase } from '../stale.js';
import type { Tables } from '../database/tables.js';

export interface Fought extends Pick<BattleOutcome, 'model_a' | 'model_b'> {
  /** A verdict, the errors of those that failed, or nothing. */
  outcomes: BattleOutcome['outcome'][];
  /** Why there is no verdict. */
  skipped?: string;
}

/** Runs of battles that a model judges. */
export class BattleRuns {
  constructor(private readonly db: Kysely<Tables>) {}

  /** It has its judge in use until it ends. Returns false unless that is deployed. */
  create({ models, ...run }: Pick<BattleRun, 'run_id' | 'judge' | 'models' | 'battles' | 'actor'>): Promise<boolean> {
    const fresh = { judged: 0, skipped: 0, status: 'running', started_at: new Date().toISOString() } as const;
    return this.db.transaction().execute(async (trx) => {
      if (!(await useModel(trx, run.judge, run.run_id))) return false;
      await trx
        .insertInto('battle_runs')
        .values({ ...run, ...fresh, models: JSON.stringify(models) })
        .execute();
      return true;
    });
  }

  /** Newest first. */
  async list(like: Partial<Pick<BattleRun, 'run_id' | 'status'>> = {}): Promise<BattleRun[]> {
    const query = this.db
      .selectFrom('battle_runs')
      .selectAll()
      .where((row) => row.and(like));
    const rows = await query.orderBy('started_at', 'desc').limit(1000).execute();
    return rows.map((row) => ({ ...row, models: JSON.parse(row.models) as string[] | null }));
  }

  /** The numbers of the battles that are over. */
  async fought(run_id: string): Promise<Set<number>> {
    const rows = await this.db.selectFrom('battles').select('battle_id').where('asker', '=', run_id).execute();
    return new Set(rows.map(({ battle_id }) => Number(battle_id.split(':')[1])));
  }

  /** Of two attempts at one battle, the first counts. Returns the run as it then stands. */
  save(run_id: string, number: number, { model_a, model_b, outcomes, skipped }: Fought): Promise<BattleRun> {
    return this.db.transaction().execute(async (trx) => {
      const [run] = await new BattleRuns(trx).list({ run_id, status: 'running' });
      if (!run) throw new StalePhase(`${run_id} has ended`);
      const { numInsertedOrUpdatedRows: made } = await trx
        .insertInto('battles')
        .values({ battle_id: `${run_id}:${number}`, model_a, model_b, asker: run_id, time: new Date().toISOString() })
        .onConflict((conflict) => conflict.doNothing())
        .executeTakeFirstOrThrow();
      if (!made) return run;
      await appendOutcomes(
        trx,
        'model',
        outcomes.map((outcome) => ({ model_a, model_b, outcome })),
      );
      const counts = skipped ? { skipped: run.skipped + 1, reason: skipped } : { judged: run.judged + 1 };
      await trx.updateTable('battle_runs').set(counts).where('run_id', '=', run_id).execute();
      return { ...run, ...counts };
    });
  }

  end(run_id: string, status: BattleRun['status'], reason?: string): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      const update = trx.updateTable('battle_runs').set({ status, reason });
      await update.where((row) => row.and({ run_id, status: 'running' })).execute();
      await dropHolds(trx, { holder: run_id });
      // They only told a retry what was done. The outcomes are in the log.
      await trx.deleteFrom('battles').where('asker', '=', run_id).execute();
    });
  }
}
