import { randomUUID } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { AliasMove } from '../../../domain/inference/alias.js';
import { isOpen } from '../../../domain/submission/status.js';
import { aliasHolder, PIN, pinOf } from '../../../domain/capacity/holders.js';
import { appendEvents } from '../submission/events.js';
import { dropHolds, findHolds, takeHold, useModel } from '../capacity/holds.js';
import { routesChanged } from './routes.js';
import type { Tables } from '../database/tables.js';

export type NewMove = Pick<AliasMove, 'name' | 'action' | 'submission_id' | 'actor' | 'reason'> & {
  /** The number of the alias's last move, if this one was decided from that. */
  after?: number;
};

/** The two ways in which people put a model in use: a name that leads to it, and a pin. */
export class Aliases {
  constructor(private readonly db: Kysely<Tables>) {}

  /** The move that stands, for each alias that leads somewhere. */
  async current(): Promise<AliasMove[]> {
    const newest = this.db
      .selectFrom('alias_moves')
      .select(({ fn }) => ['name', fn.max('number').as('number')])
      .groupBy('name');
    return this.db
      .selectFrom('alias_moves as move')
      .innerJoin(newest.as('newest'), (join) =>
        join.onRef('newest.name', '=', 'move.name').onRef('newest.number', '=', 'move.number'),
      )
      .selectAll('move')
      .where('move.submission_id', 'is not', null)
      .orderBy('move.name')
      .execute();
  }

  /** Oldest first. */
  history(name: string): Promise<AliasMove[]> {
    return this.db.selectFrom('alias_moves').selectAll().where('name', '=', name).orderBy('number').execute();
  }

  /** The moves that took an alias from a model. Oldest first. */
  departures(): Promise<AliasMove[]> {
    return this.db.selectFrom('alias_moves').selectAll().where('previous', 'is not', null).orderBy('time').execute();
  }

  /** A move to where the alias leads already is not recorded, and gives the one that stands. */
  move({ after, ...move }: NewMove): Promise<AliasMove | 'not_deployed' | 'overtaken'> {
    const { name, submission_id: id, actor, reason } = move;
    return this.db.transaction().execute(async (trx) => {
      const last = (await new Aliases(trx).history(name)).at(-1);
      if (after !== undefined && after !== (last?.number ?? 0)) return 'overtaken';
      const holder = aliasHolder(name);
      const previous = last?.submission_id ?? null;
      if (id !== null && !(await useModel(trx, id, holder))) return 'not_deployed';
      if (last && previous === id) return last;

      if (previous !== null) await dropHolds(trx, { kind: 'model', name: previous, holder });
      await trx.deleteFrom('aliases').where('name', '=', name).execute();
      if (id !== null) await trx.insertInto('aliases').values({ name, submission_id: id }).execute();
      const made = { ...move, number: (last?.number ?? 0) + 1, previous, time: new Date().toISOString() };
      await trx.insertInto('alias_moves').values(made).execute();
      await routesChanged(trx);

      const by = `, by ${actor}${reason ? `: ${reason}` : ''}`;
      if (id !== null) await note(trx, id, `The alias ${name} now leads to it${by}`);
      if (previous !== null) await note(trx, previous, `The alias ${name} has left it${id ? ` for ${id}` : ''}${by}`);
      return made;
    });
  }

  /** Returns false if its status is final, or it is being taken down. */
  pin(id: string, actor: string): Promise<boolean> {
    return this.db.transaction().execute(async (trx) => {
      const hold = { kind: 'model', name: id, ...pinOf(actor) } as const;
      if ((await findHolds(trx, hold)).length > 0) return true;
      const query = trx.selectFrom('submissions').select(['status', 'fenced']);
      const { status, fenced } = await query.where('id', '=', id).executeTakeFirstOrThrow();
      if (!isOpen(status) || fenced || !(await takeHold(trx, hold))) return false;
      await note(trx, id, `Pinned by ${actor}`);
      return true;
    });
  }

  /** Removes the actor's own pin, or with `all` everyone's. */
  unpin(id: string, actor: string, { all }: { all: boolean }): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      const pins = { kind: 'model', name: id, ...(all ? { holder: PIN } : pinOf(actor)) } as const;
      if ((await findHolds(trx, pins)).length === 0) return;
      await dropHolds(trx, pins);
      await note(trx, id, `Unpinned by ${actor}`);
    });
  }
}

function note(trx: Kysely<Tables>, id: string, message: string): Promise<void> {
  return appendEvents(trx, id, [{ type: 'log', level: 'info', source: 'slipway', key: randomUUID(), message }]);
}
