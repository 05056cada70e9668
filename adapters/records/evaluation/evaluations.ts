import type { Kysely } from 'kysely';
import type { Example } from '../../../domain/evaluation/example.js';
import { givesShares } from '../../../domain/evaluation/scorer.js';
import type { Answer, Evaluation, EvaluationPlan, Score } from '../../../domain/evaluation/stored.js';
import type { Scores } from '../../../domain/statistics/means.js';
import type { Tables } from '../database/tables.js';
import { appendEvents } from '../submission/events.js';
import { answersIdOf, evaluationIdOf } from './tables.js';

export interface Unscored {
  position: number;
  example: Example;
  answer: Answer | undefined;
}

export interface Answered extends Unscored {
  line: number;
  score: number | null;
  failure: string | null;
}

type ExampleRow = Omit<Answered, 'example' | 'answer'> & { example: string; answer: string | null };

const SCORES_READ_AT_ONCE = 10_000;

/** Each answer and score is saved as it comes. Of two attempts at one, the first counts. */
export class Evaluations {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Oldest first. */
  async of(submissionIds: string[]): Promise<Evaluation[]> {
    if (submissionIds.length === 0) return [];
    const rows = await this.db
      .selectFrom('evaluations')
      .innerJoin('example_sets as sets', 'sets.set_id', 'evaluations.set_id')
      .selectAll('evaluations')
      .select(['name', 'version', 'developer_uid', 'examples'])
      .where('submission_id', 'in', submissionIds)
      .orderBy('requested_at')
      .execute();
    return rows.map(({ set_id, requested_at, plan, name, version, developer_uid, examples, ...row }) => ({
      ...row,
      plan: JSON.parse(plan) as EvaluationPlan,
      set: { name, version, developer_uid, examples },
    }));
  }

  /** For each of the submissions, in order. */
  async under(plan: EvaluationPlan, submissionIds: string[]): Promise<(Evaluation | undefined)[]> {
    const all = new Map((await this.of(submissionIds)).map((each) => [each.evaluation_id, each]));
    return submissionIds.map((id) => all.get(evaluationIdOf(id, plan)));
  }

  /** Begins one, or takes it up again and tries once more what may have failed by chance. It does nothing for a set that is gone. */
  request(submission_id: string, plan: EvaluationPlan, most = Infinity): Promise<void> {
    const evaluation_id = evaluationIdOf(submission_id, plan);
    const { set_id } = plan;
    return this.db.transaction().execute(async (trx) => {
      const set = await trx
        .selectFrom('example_sets')
        .select('examples')
        .where('set_id', '=', set_id)
        .executeTakeFirst();
      if (!set) return;
      const asked = { requested_at: new Date().toISOString(), reason: null };
      const wanted = Math.min(most, set.examples);
      const known = await trx
        .selectFrom('evaluations')
        .selectAll()
        .where('evaluation_id', '=', evaluation_id)
        .executeTakeFirst();
      if (!known) {
        const counts = { wanted, done: 0, scored: 0, failed: 0, sum: 0, squares: 0 };
        await trx
          .insertInto('evaluations')
          .values({ evaluation_id, submission_id, set_id, plan: JSON.stringify(plan), ...asked, ...counts })
          .execute();
        return;
      }
      // A model that cannot answer now keeps the score that it has.
      const deployed = trx
        .selectFrom('submissions')
        .select('id')
        .where((row) => row.and({ id: submission_id, status: 'deployed' }));
      const { numDeletedRows } = await trx
        .deleteFrom('scores')
        .where((row) => row.exists(deployed))
        .where((row) => row.and({ evaluation_id, may_pass: 1 }))
        .executeTakeFirstOrThrow();
      const again = Number(numDeletedRows);
      const counts = { scored: known.scored - again, failed: known.failed - again, done: again > 0 ? 0 : known.done };
      await trx
        .updateTable('evaluations')
        .set({ ...asked, ...counts, wanted: Math.max(wanted, known.wanted) })
        .where('evaluation_id', '=', evaluation_id)
        .execute();
    });
  }

  async extend({ evaluation_id }: Evaluation, wanted: number): Promise<void> {
    await this.db
      .updateTable('evaluations')
      .set({ wanted })
      .where('evaluation_id', '=', evaluation_id)
      .where('wanted', '<', wanted)
      .execute();
  }

  /** Those that fit and are under way stop short. */
  async halt(like: { submission_id: string } | { evaluation_id: string }, reason: string): Promise<void> {
    const query = this.db
      .updateTable('evaluations')
      .set({ reason })
      .where((row) => row.and(like));
    await query.where('reason', 'is', null).whereRef('done', '<', 'wanted').execute();
  }

  async unscored(evaluation: Evaluation, { after, limit }: { after: number; limit: number }): Promise<Unscored[]> {
    const rows = await this.examplesOf(evaluation)
      .where('examples.position', '>', after)
      .where('examples.position', '<', evaluation.wanted)
      .where('scores.position', 'is', null)
      .orderBy('examples.position')
      .limit(limit)
      .execute();
    return rows.map(parsed);
  }

  /** Before it is scored, so that a scorer's outage costs no answer. It replaces only one that was cut off. Returns the one that stands. */
  saveAnswer({ evaluation_id, submission_id, plan }: Evaluation, position: number, fresh: Answer): Promise<Answer> {
    const key = { answers_id: answersIdOf(submission_id, plan), position };
    return this.db.transaction().execute(async (trx) => {
      const row = await trx
        .selectFrom('answers')
        .select('answer')
        .where((each) => each.and(key))
        .executeTakeFirst();
      const known = row && (JSON.parse(row.answer) as Answer);
      if (known && (known.cut_at ?? Infinity) >= (fresh.cut_at ?? Infinity)) return known;
      // Its set may have been removed meanwhile.
      if (
        !(await trx
          .selectFrom('evaluations')
          .select('done')
          .where('evaluation_id', '=', evaluation_id)
          .executeTakeFirst())
      )
        return fresh;
      const answer = JSON.stringify(fresh);
      await trx
        .insertInto('answers')
        .values({ ...key, answer })
        .onConflict((conflict) => conflict.columns(['answers_id', 'position']).doUpdateSet({ answer }))
        .execute();
      return fresh;
    });
  }

  /** Returns false if the evaluation has been stopped. */
  saveScore({ evaluation_id, submission_id, set }: Evaluation, position: number, given: Score): Promise<boolean> {
    return this.db.transaction().execute(async (trx) => {
      const row = await trx
        .selectFrom('evaluations')
        .selectAll()
        .where('evaluation_id', '=', evaluation_id)
        .executeTakeFirst();
      if (row?.reason !== null) return false;
      const columns =
        'score' in given
          ? { score: given.score, may_pass: 0 }
          : { failure: given.failure, may_pass: Number(given.mayPass ?? false) };
      const insert = trx.insertInto('scores').values({ evaluation_id, position, ...columns });
      if (
        !(await insert
          .onConflict((conflict) => conflict.doNothing())
          .returning('position')
          .executeTakeFirst())
      )
        return true;

      const scored = row.scored + 1;
      const sums =
        'score' in given
          ? {
              sum: row.sum + given.score,
              squares: row.squares + given.score ** 2,
              least: Math.min(row.least ?? Infinity, given.score),
            }
          : { failed: row.failed + 1 };
      const done = scored === row.wanted ? scored : row.done;
      await trx
        .updateTable('evaluations')
        .set({ scored, done, ...sums })
        .where('evaluation_id', '=', evaluation_id)
        .execute();
      const total = set.examples;
      const step = Math.floor((20 * scored) / total);
      if (step > Math.floor((20 * row.scored) / total)) {
        const progress = { message: `${scored} of ${total} examples`, done: scored, total, unit: 'examples' };
        await appendEvents(trx, submission_id, [
          { type: 'progress', source: 'evaluation', stage: 'evaluation', key: `${evaluation_id}:${step}`, ...progress },
        ]);
      }
      return true;
    });
  }

  /** Those of its requests that failed, and might not on another try. */
  async countPassingFailures({ evaluation_id }: Evaluation): Promise<number> {
    const query = this.db.selectFrom('scores').select('position');
    return (await query.where((row) => row.and({ evaluation_id, may_pass: 1 })).execute()).length;
  }

  /** Of its first `done` examples. */
  async scores({ evaluation_id, plan, done }: Evaluation): Promise<Scores> {
    const values = new Float64Array(done).fill(NaN);
    for (let first = 0; first < done; first += SCORES_READ_AT_ONCE) {
      const query = this.db
        .selectFrom('scores')
        .select(['position', 'score'])
        .where('evaluation_id', '=', evaluation_id);
      const rows = await query
        .where('position', '>=', first)
        .where('position', '<', Math.min(done, first + SCORES_READ_AT_ONCE))
        .execute();
      for (const { position, score } of rows) values[position] = score ?? NaN;
    }
    return { values, isShare: givesShares(plan.scorer) };
  }

  /** Those examples, with this evaluation's answers and scores. */
  async answered(evaluation: Evaluation, positions: number[]): Promise<Answered[]> {
    if (positions.length === 0) return [];
    const rows = await this.examplesOf(evaluation)
      .where('examples.position', 'in', positions)
      .where('scores.position', 'is not', null)
      .execute();
    return rows.map(parsed).sort((a, b) => positions.indexOf(a.position) - positions.indexOf(b.position));
  }

  private examplesOf({ evaluation_id, submission_id, plan }: Evaluation) {
    return this.db
      .selectFrom('examples')
      .leftJoin('scores', (join) =>
        join.on('evaluation_id', '=', evaluation_id).onRef('scores.position', '=', 'examples.position'),
      )
      .leftJoin('answers', (join) =>
        join
          .on('answers_id', '=', answersIdOf(submission_id, plan))
          .onRef('answers.position', '=', 'examples.position'),
      )
      .select(['examples.position', 'line', 'example', 'answer', 'score', 'failure'])
      .where('set_id', '=', plan.set_id);
  }
}

function parsed({ example, answer, ...row }: ExampleRow): Answered {
  return {
    ...row,
    example: JSON.parse(example) as Example,
    answer: answer === null ? undefined : (JSON.parse(answer) as Answer),
  };
}
