import { randomUUID } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { AliasMove, Target } from '../../../domain/inference/alias.js';
import { areSameTargets, targetsOf, targetsText } from '../../../domain/inference/targets.js';
import { isOpen } from '../../../domain/submission/status.js';
import { aliasHolder, PIN, pinOf } from '../../../domain/capacity/holders.js';
import { appendEvents } from '../submission/events.js';
import { dropHolds, findHolds, takeHold, useModel } from '../capacity/holds.js';
import { openRollouts } from '../rollout/rows.js';
import { routesChanged } from './routes.js';
import type { Tables } from '../database/tables.js';

export type NewMove = Pick<AliasMove, 'name' | 'action' | 'actor' | 'reason'> & {
  /** As `sharesOf` gives them. None removes the alias. */
  targets: Target[];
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
    const rows = await this.db
      .selectFrom('alias_moves as move')
      .innerJoin(newest.as('newest'), (join) =>
        join.onRef('newest.name', '=', 'move.name').onRef('newest.number', '=', 'move.number'),
      )
      .selectAll('move')
      .where('move.submission_id', 'is not', null)
      .orderBy('move.name')
      .execute();
    return rows.map(fromRow);
  }

  /** Oldest first. */
  async history(name: string): Promise<AliasMove[]> {
    const query = this.db.selectFrom('alias_moves').selectAll().where('name', '=', name);
    return (await query.orderBy('number').execute()).map(fromRow);
  }

  last(name: string): Promise<AliasMove | undefined> {
    return lastMove(this.db, name);
  }

  /** The moves that took an alias from a model. Oldest first. */
  async departures(): Promise<AliasMove[]> {
    const query = this.db.selectFrom('alias_moves').selectAll().where('previous', 'is not', null);
    return (await query.orderBy('time').execute()).map(fromRow);
  }

  /** A move to where the alias leads already is not recorded, and gives the one that stands. */
  move(move: NewMove): Promise<AliasMove | 'not_deployed' | 'overtaken' | 'rolling_out'> {
    return this.db.transaction().execute(async (trx) => {
      const [rollout] = await openRollouts(trx, { alias: move.name });
      return rollout ? 'rolling_out' : applyMove(trx, move);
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

export async function lastMove(db: Kysely<Tables>, name: string): Promise<AliasMove | undefined> {
  const query = db.selectFrom('alias_moves').selectAll().where('name', '=', name);
  const row = await query.orderBy('number', 'desc').limit(1).executeTakeFirst();
  return row && fromRow(row);
}

export async function applyMove(
  trx: Kysely<Tables>,
  { after, targets, ...move }: NewMove,
): Promise<AliasMove | 'not_deployed' | 'overtaken'> {
  const { name, actor, reason } = move;
  const last = await lastMove(trx, name);
  if (after !== undefined && after !== (last?.number ?? 0)) return 'overtaken';
  const holder = aliasHolder(name);
  const [ids, before] = [targets, targetsOf(last)].map((each) => each.map(({ submission_id }) => submission_id)) as [
    string[],
    string[],
  ];
  const release = async (some: string[], kept: string[]): Promise<string[]> => {
    const released = some.filter((id) => !kept.includes(id));
    for (const id of released) await dropHolds(trx, { kind: 'model', name: id, holder });
    return released;
  };
  for (const id of ids) {
    if (await useModel(trx, id, holder)) continue;
    await release(ids, before);
    return 'not_deployed';
  }
  if (last && areSameTargets(targets, targetsOf(last))) return last;

  const left = await release(before, ids);
  const [submission_id = null] = ids;
  const split = targets.length > 1 ? JSON.stringify(targets) : null;
  await trx.deleteFrom('aliases').where('name', '=', name).execute();
  if (submission_id !== null) await trx.insertInto('aliases').values({ name, submission_id, split }).execute();
  const since = {
    number: (last?.number ?? 0) + 1,
    previous: last?.submission_id ?? null,
    time: new Date().toISOString(),
  };
  const made = { ...move, submission_id, split, ...since };
  await trx.insertInto('alias_moves').values(made).execute();
  await routesChanged(trx);

  const by = `, by ${actor}${reason ? `: ${reason}` : ''}`;
  for (const id of ids)
    await note(trx, id, `The alias ${name} now leads to ${split ? targetsText(targets) : 'it'}${by}`);
  for (const id of left)
    await note(trx, id, `The alias ${name} has left it${submission_id ? ` for ${targetsText(targets)}` : ''}${by}`);
  return fromRow(made);
}

function fromRow({ split, ...move }: Tables['alias_moves']): AliasMove {
  return { ...move, split: JSON.parse(split ?? 'null') as AliasMove['split'] };
}

export function note(trx: Kysely<Tables>, id: string, message: string): Promise<void> {
  return appendEvents(trx, id, [{ type: 'log', level: 'info', source: 'slipway', key: randomUUID(), message }]);
}
