import type { Kysely } from 'kysely';
import { CHILD_KINDS } from '../../../domain/measurement/kinds.js';
import { measurementName } from '../../../domain/support/temporal-names.js';
import type { Hold, HoldKind, Tables } from '../database/tables.js';

export interface Thing {
  kind: HoldKind;
  name: string;
}

/** Returns false, and takes nothing, if the thing is marked for deletion. */
export async function takeHold(trx: Kysely<Tables>, hold: Hold): Promise<boolean> {
  const thing = { kind: hold.kind, name: hold.name };
  const unheld = await trx
    .selectFrom('unheld')
    .select('marked')
    .where((row) => row.and(thing))
    .executeTakeFirst();
  if (unheld?.marked) return false;
  await forget(trx, thing);
  await trx
    .insertInto('holds')
    .values(hold)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  return true;
}

/** Puts a submission in use. Returns false unless it is deployed and is not being taken down. */
export async function useModel(trx: Kysely<Tables>, id: string, holder: string): Promise<boolean> {
  const query = trx.selectFrom('submissions').select('id');
  const model = await query.where((row) => row.and({ id, status: 'deployed', fenced: 0 })).executeTakeFirst();
  return model !== undefined && takeHold(trx, { kind: 'model', name: id, holder, lease: '' });
}

/** Gives up one holder's use of a shared thing. Returns whether it is now marked, and so must be deleted. */
export async function releaseShared(
  trx: Kysely<Tables>,
  thing: Thing,
  holder: string,
  ifLast: 'cache' | 'delete',
): Promise<boolean> {
  await dropHolds(trx, { ...thing, holder });
  if ((await findHolds(trx, thing)).length > 0) return false;

  const marked = Number(ifLast === 'delete');
  const since = new Date().toISOString();
  await trx
    .insertInto('unheld')
    .values({ ...thing, since, marked })
    .onConflict((conflict) =>
      marked ? conflict.columns(['kind', 'name']).doUpdateSet({ marked, since }) : conflict.doNothing(),
    )
    .execute();
  return ifLast === 'delete';
}

export function findHolds(db: Kysely<Tables>, like: Partial<Hold>): Promise<Hold[]> {
  return db
    .selectFrom('holds')
    .selectAll()
    .where((row) => row.and(like))
    .execute();
}

/** A submission's own, and those of its profile and scoring. */
export function holdsOfSubmission(db: Kysely<Tables>, submission_id: string): Promise<Hold[]> {
  const holders = [submission_id, ...CHILD_KINDS.map((kind) => measurementName({ submission_id, kind }))];
  return db.selectFrom('holds').selectAll().where('holder', 'in', holders).execute();
}

export async function dropHolds(trx: Kysely<Tables>, like: Partial<Hold>): Promise<void> {
  await trx
    .deleteFrom('holds')
    .where((row) => row.and(like))
    .execute();
}

export async function forget(db: Kysely<Tables>, thing: Thing): Promise<void> {
  await db
    .deleteFrom('unheld')
    .where((row) => row.and(thing))
    .execute();
}

/** Each thing that must be cleaned up, recorded before it is created, and each use of a shared thing. */
export class Holds {
  constructor(private readonly db: Kysely<Tables>) {}

  /** A submission takes its holds through `Phases`, which refuses a stale attempt. */
  take(hold: Hold): Promise<boolean> {
    return this.db.transaction().execute((trx) => takeHold(trx, hold));
  }

  /** For a job or service, only once it has been seen to be gone. */
  release(hold: Hold): Promise<void> {
    return this.db.transaction().execute((trx) => dropHolds(trx, hold));
  }

  find(like: Partial<Hold> = {}): Promise<Hold[]> {
    return findHolds(this.db, like);
  }

  /** What has been cached since before `cachedBefore`, or marked since before `markedBefore`. */
  dueForDeletion(kind: HoldKind, cachedBefore: Date, markedBefore: Date): Promise<{ name: string; marked: number }[]> {
    return this.db
      .selectFrom('unheld')
      .select(['name', 'marked'])
      .where('kind', '=', kind)
      .where((row) =>
        row.or([
          row('marked', '=', 0).and('since', '<', cachedBefore.toISOString()),
          row('marked', '=', 1).and('since', '<', markedBefore.toISOString()),
        ]),
      )
      .execute();
  }

  /** Returns false if the thing is held again, or gone. */
  async mark(thing: Thing): Promise<boolean> {
    const { numUpdatedRows } = await this.db.transaction().execute((trx) =>
      trx
        .updateTable('unheld')
        .set({ marked: 1, since: new Date().toISOString() })
        .where((row) => row.and(thing))
        .executeTakeFirstOrThrow(),
    );
    return numUpdatedRows > 0;
  }

  /** As `mark`, for a thing that the records have already let go of. */
  markUnlessHeld(thing: Thing): Promise<boolean> {
    return this.db.transaction().execute((trx) => releaseShared(trx, thing, '', 'delete'));
  }

  async isMarked(thing: Thing): Promise<boolean> {
    const query = this.db.selectFrom('unheld').select('name');
    return (await query.where((row) => row.and({ ...thing, marked: 1 })).execute()).length > 0;
  }

  /** Once a marked thing is gone, its name may be held again. */
  async unmark(thing: Thing): Promise<void> {
    await this.db.transaction().execute((trx) =>
      trx
        .deleteFrom('unheld')
        .where((row) => row.and({ ...thing, marked: 1 }))
        .execute(),
    );
  }
}
