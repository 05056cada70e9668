import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Kysely } from 'kysely';
import type { ExampleFile } from '../../../domain/evaluation/example-file.js';
import type { EvaluationPlan, StoredSet } from '../../../domain/evaluation/stored.js';
import { Refusal } from '../../../domain/support/errors.js';
import type { Tables } from '../database/tables.js';
import { answersIdOf } from './tables.js';

const ROWS_PER_INSERT = 1000;

/** Users' own examples. A version never changes. */
export class ExampleSets {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Makes the next version of that name, unless the newest has the same examples. */
  add(developer_uid: string, name: string, { examples, ...file }: ExampleFile): Promise<StoredSet> {
    return this.db.transaction().execute(async (trx) => {
      const last = await new ExampleSets(trx).find({ developer_uid, name });
      if (last?.digest === file.digest) return last;
      const fresh = { set_id: randomUUID(), version: (last?.version ?? 0) + 1, created_at: new Date().toISOString() };
      const set = { ...fresh, ...file, developer_uid, name, examples: examples.length };
      for (let first = 0; first < examples.length; first += ROWS_PER_INSERT) {
        const rows = examples
          .slice(first, first + ROWS_PER_INSERT)
          .map(({ line, json }, at) => ({ set_id: set.set_id, position: first + at, line, example: json }));
        await trx.insertInto('examples').values(rows).execute();
        // SQLite works on the caller's thread, which has chats to serve.
        await nextTurn();
      }
      await trx.insertInto('example_sets').values(set).execute();
      return set;
    });
  }

  /** The newest that fits. */
  find(like: Partial<StoredSet>): Promise<StoredSet | undefined> {
    const query = this.db
      .selectFrom('example_sets')
      .selectAll()
      .where((row) => row.and(like));
    return query.orderBy('version', 'desc').limit(1).executeTakeFirst();
  }

  list(like: { developer_uid?: string }): Promise<StoredSet[]> {
    const query = this.db
      .selectFrom('example_sets')
      .selectAll()
      .where((row) => row.and(like));
    return query.orderBy('developer_uid').orderBy('name').orderBy('version').execute();
  }

  /** With every answer to it, and the evaluations and comparisons that were made on it. */
  remove({ set_id, name }: StoredSet): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      const required = await trx
        .selectFrom('alias_requirements')
        .select('name')
        .where('set_id', '=', set_id)
        .executeTakeFirst();
      if (required) throw new Refusal(`The alias ${required.name} requires ${name}. Lift that first.`);
      const running = await trx
        .selectFrom('comparisons')
        .select('comparison_id')
        .where((row) => row.and({ set_id, status: 'running' }))
        .executeTakeFirst();
      if (running) throw new Refusal(`${running.comparison_id} is running on ${name}. Wait for it, or cancel it.`);
      for (const each of await trx.selectFrom('evaluations').selectAll().where('set_id', '=', set_id).execute()) {
        const answers_id = answersIdOf(each.submission_id, JSON.parse(each.plan) as EvaluationPlan);
        await trx.deleteFrom('answers').where('answers_id', '=', answers_id).execute();
        await trx.deleteFrom('scores').where('evaluation_id', '=', each.evaluation_id).execute();
      }
      for (const table of ['evaluations', 'comparisons', 'examples', 'example_sets'] as const) {
        await trx.deleteFrom(table).where('set_id', '=', set_id).execute();
      }
    });
  }
}
