import type { Expression, ExpressionBuilder, Kysely, SqlBool } from 'kysely';
import type { AliasMove } from '../../../domain/inference/alias.js';
import { targetsOf } from '../../../domain/inference/targets.js';
import { folded, searchTextOf, type Searchable } from '../../../domain/submission/search.js';
import type { Tables } from '../database/tables.js';
import { contains } from '../database/text.js';

const ROWS_AT_ONCE = 200;

export async function indexForSearch(trx: Kysely<Tables>, submissions: Searchable[]): Promise<void> {
  await trx
    .insertInto('search_texts')
    .values(submissions.map((each) => ({ submission_id: each.id, text: searchTextOf(each) })))
    .onConflict((conflict) =>
      conflict.column('submission_id').doUpdateSet((row) => ({ text: row.ref('excluded.text') })),
    )
    .execute();
}

/** For the migration that brought the index. */
export async function indexAll(trx: Kysely<Tables>): Promise<void> {
  const all = trx
    .selectFrom('submissions')
    .select(['number', 'id', 'model_repo', 'developer_uid', 'request', 'inspected']);
  for (let after = 0; ;) {
    const rows = await all.where('number', '>', after).orderBy('number').limit(ROWS_AT_ONCE).execute();
    if (rows.length === 0) return;
    const parsed = rows.map((row) => ({
      ...row,
      request: JSON.parse(row.request) as Searchable['request'],
      inspected: JSON.parse(row.inspected ?? 'null') as Searchable['inspected'],
    }));
    await indexForSearch(trx, parsed);
    after = rows.at(-1)!.number;
  }
}

/** The condition that a submission has the text in one of its names, or in that of an alias which leads to it. */
export async function matching(
  db: Kysely<Tables>,
  text: string,
): Promise<(row: ExpressionBuilder<Tables, 'submissions'>) => Expression<SqlBool>> {
  const wanted = folded(text);
  const aliases = await db.selectFrom('aliases').selectAll().where(contains('name', wanted)).execute();
  const aliased = aliases
    .flatMap((each) => targetsOf({ ...each, split: JSON.parse(each.split ?? 'null') as AliasMove['split'] }))
    .map(({ submission_id }) => submission_id);
  return (row) => {
    const own = row.selectFrom('search_texts').select('submission_id').whereRef('submission_id', '=', 'submissions.id');
    const isNamed = row.exists(own.where(contains('text', wanted)));
    return aliased.length > 0 ? row.or([isNamed, row('id', 'in', aliased)]) : isNamed;
  };
}
