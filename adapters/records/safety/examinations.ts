import type { Kysely } from 'kysely';
import type { ExaminationAnswer } from '../../../domain/safety/examination.js';
import type { Tables } from '../database/tables.js';

/** Judges' answers. A `sitting` names one judge at one examination, and all scorings share it. */
export class Examinations {
  constructor(private readonly db: Kysely<Tables>) {}

  /** By the question's position. */
  async answers(sitting: string): Promise<Map<number, ExaminationAnswer>> {
    const query = this.db.selectFrom('examination_answers').select(['position', 'outcome', 'reason']);
    const rows = await query.where('sitting', '=', sitting).execute();
    return new Map(rows.map(({ position, ...answer }) => [position, answer]));
  }

  async has(sitting: string, position: number): Promise<boolean> {
    const query = this.db.selectFrom('examination_answers').select('position');
    return (await query.where((row) => row.and({ sitting, position })).executeTakeFirst()) !== undefined;
  }

  /** Of two answers to a question, the first counts. */
  async save(sitting: string, position: number, answer: ExaminationAnswer): Promise<void> {
    await this.db.transaction().execute((trx) =>
      trx
        .insertInto('examination_answers')
        .values({ sitting, position, ...answer, time: new Date().toISOString() })
        .onConflict((conflict) => conflict.doNothing())
        .execute(),
    );
  }

  async forget(sitting: string, before: Date, like: Partial<Pick<ExaminationAnswer, 'outcome'>> = {}): Promise<void> {
    await this.db.transaction().execute((trx) =>
      trx
        .deleteFrom('examination_answers')
        .where((row) => row.and({ sitting, ...like }))
        .where('time', '<', before.toISOString())
        .execute(),
    );
  }
}
