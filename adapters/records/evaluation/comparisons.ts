import type { Kysely } from 'kysely';
import type { StoredComparison } from '../../../domain/evaluation/stored.js';
import type { Submission } from '../../../domain/submission/stored.js';
import type { Tables } from '../database/tables.js';
import { insertSubmission, type NewSubmission } from '../submission/submissions.js';

export class Comparisons {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Safe to repeat. */
  async create(fresh: StoredComparison): Promise<void> {
    await this.db
      .insertInto('comparisons')
      .values(toRow(fresh))
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  /** Records it together with its new models, so that none of them is left without it. Safe to repeat. */
  createWithModels(
    comparison_id: string,
    models: (string | NewSubmission)[],
    maxPending: number,
    comparisonOf: (ids: string[]) => StoredComparison,
  ): Promise<{ comparison: StoredComparison; made: Submission[] }> {
    return this.db.transaction().execute(async (trx) => {
      const comparisons = new Comparisons(trx);
      const earlier = await comparisons.get(comparison_id);
      if (earlier) return { comparison: earlier, made: [] };
      const ids: string[] = [];
      const made: Submission[] = [];
      for (const model of models) {
        if (typeof model === 'string') ids.push(model);
        else {
          const { submission, created } = await insertSubmission(trx, model, maxPending);
          ids.push(submission.id);
          if (created) made.push(submission);
        }
      }
      const comparison = comparisonOf(ids);
      await comparisons.create(comparison);
      return { comparison, made };
    });
  }

  async get(comparison_id: string): Promise<StoredComparison | undefined> {
    return (await this.list({ comparison_id }, 1))[0];
  }

  /** Newest first. */
  async list(
    like: Partial<Pick<StoredComparison, 'comparison_id' | 'developer_uid' | 'status'>>,
    limit: number,
  ): Promise<StoredComparison[]> {
    const query = this.db
      .selectFrom('comparisons')
      .selectAll()
      .where((row) => row.and(like));
    const rows = await query.orderBy('created_at', 'desc').limit(limit).execute();
    return rows.map(({ body, set_id, ...row }) => ({ ...(JSON.parse(body) as StoredComparison), ...row }));
  }

  async countRunning(): Promise<number> {
    return (await this.db.selectFrom('comparisons').select('comparison_id').where('status', '=', 'running').execute())
      .length;
  }

  /** Changes nothing once it has ended. */
  update(comparison_id: string, change: (stored: StoredComparison) => Partial<StoredComparison>): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      const stored = await new Comparisons(trx).get(comparison_id);
      if (stored?.status !== 'running') return;
      await trx
        .updateTable('comparisons')
        .set(toRow({ ...stored, ...change(stored) }))
        .where('comparison_id', '=', comparison_id)
        .execute();
    });
  }
}

function toRow({ comparison_id, developer_uid, created_at, status, ...body }: StoredComparison): Tables['comparisons'] {
  return { comparison_id, developer_uid, created_at, status, set_id: body.plan.set_id, body: JSON.stringify(body) };
}
