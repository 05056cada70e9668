import type { Kysely } from 'kysely';
import type { Sums } from '../../../domain/statistics/means.js';
import type { Tables } from '../database/tables.js';

/** What callers have said of responses. Nothing of a prompt or a reply is here. */
export class Feedback {
  constructor(private readonly db: Kysely<Tables>) {}

  /** A second score for a response replaces the first. Returns the model's id, or undefined if that is deleted. */
  put(response_id: string, from: { model: number; rollout: number }, score: number): Promise<string | undefined> {
    return this.db.transaction().execute(async (trx) => {
      const model = await trx
        .selectFrom('submissions')
        .select('id')
        .where('number', '=', from.model)
        .executeTakeFirst();
      if (!model) return undefined;
      const key = { submission_id: model.id, rollout: from.rollout };
      const query = trx.selectFrom('feedback').select('score').where('response_id', '=', response_id);
      const before = (await query.executeTakeFirst())?.score;
      await trx
        .insertInto('feedback')
        .values({ response_id, ...key, score, time: new Date().toISOString() })
        .onConflict((conflict) => conflict.column('response_id').doUpdateSet({ score }))
        .execute();

      const count = Number(before === undefined);
      const [sum, squares] = [score - (before ?? 0), score ** 2 - (before ?? 0) ** 2];
      await trx
        .insertInto('feedback_sums')
        .values({ ...key, count, sum, squares })
        .onConflict((conflict) =>
          conflict.columns(['submission_id', 'rollout']).doUpdateSet((row) => ({
            count: row('feedback_sums.count', '+', count),
            sum: row('feedback_sums.sum', '+', sum),
            squares: row('feedback_sums.squares', '+', squares),
          })),
        )
        .execute();
      return model.id;
    });
  }

  /** For each of these models that has any: all of it, or that on its responses in one rollout. */
  async sums(ids: string[], like: { rollout?: number } = {}): Promise<Map<string, Sums>> {
    const totals = new Map<string, Sums>();
    if (ids.length === 0) return totals;
    const query = this.db.selectFrom('feedback_sums').selectAll().where('submission_id', 'in', ids);
    for (const { submission_id, count, sum, squares } of await query.where((row) => row.and(like)).execute()) {
      const known = totals.get(submission_id) ?? { count: 0, sum: 0, squares: 0 };
      totals.set(submission_id, { count: known.count + count, sum: known.sum + sum, squares: known.squares + squares });
    }
    return totals;
  }

  /** Whether these models have had so many pieces between them since then. */
  async hasAtLeast(count: number, ids: string[], since: Date): Promise<boolean> {
    const query = this.db.selectFrom('feedback').select('time').where('submission_id', 'in', ids);
    return (await query.where('time', '>=', since.toISOString()).limit(count).execute()).length === count;
  }
}
