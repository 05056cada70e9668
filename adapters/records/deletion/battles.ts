import { randomBytes } from 'node:crypto';
import { sql, type Kysely } from 'kysely';
import { STAND_IN_PREFIX } from '../../../domain/arena/stand-in.js';
import { appendEmptyBatch } from '../arena/outcomes.js';
import type { Tables } from '../database/tables.js';
import { contains } from '../database/text.js';

type Replacement = Pick<Tables['deletions'], 'stand_in' | 'stand_in_batch'>;

/** An outcome is also the opponent's, whose rating rests on it. So it stays, with a stand-in for the model. */
export async function eraseFromBattles(trx: Kysely<Tables>, id: string): Promise<Replacement> {
  const stand_in = STAND_IN_PREFIX + randomBytes(6).toString('hex');

  // A run that is under way knows by these rows which battles it has fought.
  const runs = trx.selectFrom('battle_runs').select('run_id').where('status', '=', 'running');
  for (const side of ['model_a', 'model_b'] as const) {
    await trx.deleteFrom('battles').where(side, '=', id).where('asker', 'not in', runs).execute();
    await trx.updateTable('battles').set(side, stand_in).where(side, '=', id).execute();
  }
  await trx
    .updateTable('battle_runs')
    .set({ reason: 'It concerned a model that has been deleted' })
    .where((row) => row.or([' ', ':'].map((after) => contains('reason', id + after))))
    .execute();

  // With the character before it, which a quote inside another name never has.
  const first = sql`replace(names, ${`["${id}"`}, ${`["${stand_in}"`})`;
  const names = sql<string>`replace(${first}, ${`,"${id}"`}, ${`,"${stand_in}"`})`;
  const { numUpdatedRows } = await trx
    .updateTable('outcome_parts')
    .set({ names })
    .where('names', '!=', names)
    .executeTakeFirstOrThrow();
  if (!numUpdatedRows) return { stand_in: null, stand_in_batch: null };
  return { stand_in, stand_in_batch: await appendEmptyBatch(trx, { judge: 'people', importer: null }) };
}
