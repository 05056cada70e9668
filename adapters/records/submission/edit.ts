import type { Kysely, Updateable } from 'kysely';
import type { NewEvent } from '../../../domain/submission/events.js';
import type { Phase } from '../../../domain/submission/run.js';
import type { Submission } from '../../../domain/submission/stored.js';
import type { SubmissionRow, Tables } from '../database/tables.js';
import { StalePhase } from '../stale.js';
import { Revocations } from '../workload/revocations.js';
import { appendEvents } from './events.js';
import { indexForSearch } from './search.js';
import { fromRow } from './submissions.js';

/** One transaction on one submission. */
export interface Edit {
  trx: Kysely<Tables>;
  submission: Submission;
  fenced: boolean;
  set: (columns: Updateable<SubmissionRow>) => Promise<void>;
  emit: (events: NewEvent[]) => Promise<void>;
}

type Change<Result> = (edit: Edit) => Promise<Result>;

/** Makes the change in one transaction. Undefined, with nothing changed, if the phase is over. */
export function editIfCurrent<Result>(
  db: Kysely<Tables>,
  at: Phase,
  change: Change<Result>,
): Promise<Result | undefined> {
  const id = at.submission_id;
  return db.transaction().execute(async (trx) => {
    const row = await trx.selectFrom('submissions').selectAll().where('id', '=', id).executeTakeFirst();
    if (!row) throw new Error(`There is no record of ${id}. The worker and the server must use the same database.`);
    if (row.phase !== at.phase) return undefined;
    return change({
      trx,
      submission: fromRow(row),
      fenced: row.fenced === 1,
      set: async (columns) => {
        await trx.updateTable('submissions').set(columns).where('id', '=', id).execute();
        // Inspection finds an adapter's base, and the checkpoint in a trainer's folder.
        if (columns.inspected) await indexForSearch(trx, [fromRow({ ...row, inspected: columns.inspected })]);
      },
      emit: (events) =>
        appendEvents(
          trx,
          id,
          events.map((event) => ({ ...event, key: `${at.phase}:${event.key}` })),
        ),
    });
  });
}

/** For a phase's own work, which must stop once the phase is over or its clean-up has begun. */
export async function editOrThrow<Result>(db: Kysely<Tables>, at: Phase, change: Change<Result>): Promise<Result> {
  const done = await editIfCurrent(db, at, async (edit) => (edit.fenced ? undefined : { result: await change(edit) }));
  if (!done) throw new StalePhase(`${at.submission_id} has moved on`);
  return done.result;
}

/** A model that sleeps and wakes has one service after another in the same phase. */
export async function refuseLate({ trx, submission }: Edit, { lease }: { lease: string }): Promise<void> {
  if (await new Revocations(trx).isRevoked({ name: submission.service_name, lease }))
    throw new StalePhase(`${submission.id} has moved on`);
}

/** Whether `emit` has logged this key in this phase. */
export async function hasLogged(db: Kysely<Tables>, { submission_id, phase }: Phase, key: string): Promise<boolean> {
  const query = db.selectFrom('events').select('cursor');
  return (await query.where((row) => row.and({ submission_id, key: `${phase}:${key}` })).execute()).length > 0;
}
