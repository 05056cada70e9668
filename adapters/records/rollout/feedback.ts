import type { Kysely } from 'kysely';
import type { Origin } from '../../../domain/rollout/feedback.js';
import type { Sums } from '../../../domain/statistics/means.js';
import type { Tables } from '../database/tables.js';

/** What callers have said of responses. Nothing of a prompt or a reply is here. */
export class Feedback {
  constructor(private readonly db: Kysely<Tables>) {}

  /** A second score for a response replaces the first. Returns the model's id, or undefined if that is deleted. */
  put(response_id: string, from: Origin, score: number): Promise<string | undefined> {
    return this.db.transaction().execute(async (trx) => {
      const model = await trx
        .selectFrom('submissions')
        .select('id')
        .where('number', '=', from.model)
        .executeTakeFirst();
      if (!model) return undefined;
      const key = { submission_id: model.id, rollout: from.rollout, user_group: from.user_group };
      const query = trx.selectFrom('feedback').select('score').where('response_id', '=', response_id);
      const before = (await query.executeTakeFirst())?.score;
      await trx
        .insertInto('feedback')
        .values({ response_id, submission_id: model.id, score })
        .onConflict((conflict) => conflict.column('response_id').doUpdateSet({ score }))
        .execute();

      const count = Number(before === undefined);
      const sum = score - (before ?? 0);
      const squares = score ** 2 - (before ?? 0) ** 2;
      await trx
        .insertInto('feedback_sums')
        .values({ ...key, count, sum, squares })
        .onConflict((conflict) =>
          conflict.columns(['submission_id', 'rollout', 'user_group']).doUpdateSet((row) => ({
            count: row('feedback_sums.count', '+', count),
            sum: row('feedback_sums.sum', '+', sum),
            squares: row('feedback_sums.squares', '+', squares),
          })),
        )
        .execute();
      return model.id;
    });
  }

  /** For each of these models that has any. */
  async sums(ids: string[]): Promise<Map<string, Sums>> {
    if (ids.length === 0) return new Map();
    const rows = await this.db
      .selectFrom('feedback_sums')
      .select('submission_id')
      .select(({ fn }) => (['count', 'sum', 'squares'] as const).map((column) => fn.sum<number>(column).as(column)))
      .where('submission_id', 'in', ids)
      .groupBy('submission_id')
      .execute();
    return new Map(rows.map(({ submission_id, ...sums }) => [submission_id, sums]));
  }

  /** For each group of users. */
  inRollout(submission_id: string, rollout: number): Promise<Sums[]> {
    const query = this.db.selectFrom('feedback_sums').select(['count', 'sum', 'squares']);
    return query.where((row) => row.and({ submission_id, rollout })).execute();
  }
}
