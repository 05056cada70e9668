import type { Kysely } from 'kysely';
import { FRONT_OF_QUEUE, type Claim, type Decision, type ResourceRequest } from '../../../domain/capacity/queue.js';
import { secondsBetween } from '../../../domain/measurement/stored.js';
import { artifactOfConversion } from '../../../domain/support/temporal-names.js';
import { appendEvents } from '../submission/events.js';
import { findHolds, takeHold } from './holds.js';
import type { ClaimRow, Hold, Tables } from '../database/tables.js';

const RENUMBER_MS = 2000;

export type ClaimKind = 'slot' | 'processor';
export type StoredClaim = Claim & Omit<ClaimRow, 'needs'>;

/** Decides the waiting claims of one kind. */
export type Rule = (kind: ClaimKind, claims: StoredClaim[], turns: Map<string, number>) => [StoredClaim, Decision][];

/** Joins the queue, unless it is in it. Releasing the hold leaves the queue, or gives up what was granted. */
export async function requestClaim(
  trx: Kysely<Tables>,
  hold: Hold,
  { needs, ...request }: ResourceRequest,
): Promise<void> {
  await takeHold(trx, hold);
  const last = await trx.selectFrom('claims').select('number').orderBy('number', 'desc').limit(1).executeTakeFirst();
  const fresh = { number: (last?.number ?? 0) + 1, requested_at: new Date().toISOString() };
  await trx
    .insertInto('claims')
    .values({ ...hold, ...request, ...fresh, needs: JSON.stringify(needs) })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/** A deployed submission's slot, and the others that are granted. */
export async function slotOf(
  trx: Kysely<Tables>,
  holder: string,
): Promise<{ own: StoredClaim; others: StoredClaim[] }> {
  const granted = (await openClaims(trx)).filter(({ kind, granted_at }) => kind === 'slot' && granted_at !== null);
  const own = granted.find((claim) => claim.holder === holder);
  if (!own) throw new Error(`${holder} has no slot`);
  return { own, others: granted.filter((claim) => claim !== own) };
}

export async function setNeeds(
  trx: Kysely<Tables>,
  { kind, name, holder, lease }: Hold,
  needs: ResourceRequest['needs'],
): Promise<void> {
  const update = trx.updateTable('claims').set({ needs: JSON.stringify(needs) });
  await update.where((row) => row.and({ kind, name, holder, lease })).execute();
}

/** The queues for slots and for the processor. */
export class Claims {
  private renumberedAt = 0;

  constructor(private readonly db: Kysely<Tables>) {}

  /** A submission and its measurements ask through `Phases` and `Measurements`, which refuse a stale attempt. */
  request(hold: Hold, request: ResourceRequest): Promise<void> {
    return this.db.transaction().execute((trx) => requestClaim(trx, hold, request));
  }

  async get(hold: Hold): Promise<StoredClaim | undefined> {
    const query = this.db.selectFrom('claims').selectAll();
    const row = await query.where((each) => each.and(hold)).executeTakeFirst();
    return row && fromRow(row);
  }

  /** Granted or waiting. */
  all(): Promise<StoredClaim[]> {
    return openClaims(this.db);
  }

  async waiting(): Promise<StoredClaim[]> {
    const query = this.db.selectFrom('claims').selectAll().where('granted_at', 'is', null);
    return (await query.where('refusal', 'is', null).orderBy('number').execute()).map(fromRow);
  }

  /** Applies the rule, and tells each submission of a change in its place. Returns whether any claim still waits. */
  async decide(rule: Rule): Promise<boolean> {
    const seen = await decisionsBy(rule, this.db);
    // Otherwise each grant would rewrite the whole queue.
    const renumbers = Date.now() - this.renumberedAt > RENUMBER_MS;
    const isDue = (decided: [StoredClaim, Decision]): boolean =>
      isChange(decided) && (renumbers || !isFarBack(...decided));
    // Most passes change nothing, and need not take the write lock.
    if (!seen.some(isDue)) return seen.length > 0;
    if (renumbers) this.renumberedAt = Date.now();
    return this.db.transaction().execute(async (trx) => {
      const decisions = await decisionsBy(rule, trx);
      for (const [claim, decision] of decisions.filter(isDue)) await apply(trx, claim, decision);
      return decisions.some(([, { outcome }]) => outcome === 'waiting');
    });
  }
}

function fromRow(row: ClaimRow): StoredClaim {
  return { ...row, needs: JSON.parse(row.needs) as ResourceRequest['needs'] };
}

async function openClaims(db: Kysely<Tables>): Promise<StoredClaim[]> {
  const query = db.selectFrom('claims').selectAll().where('refusal', 'is', null);
  return (await query.orderBy('number').execute()).map(fromRow);
}

async function decisionsBy(rule: Rule, db: Kysely<Tables>): Promise<[StoredClaim, Decision][]> {
  const claims = await openClaims(db);
  const turns = await db.selectFrom('turns').selectAll().execute();
  return (['slot', 'processor'] as const).flatMap((kind) =>
    rule(
      kind,
      claims.filter((claim) => claim.kind === kind),
      new Map(turns.filter((each) => each.kind === kind).map(({ developer_uid, turn }) => [developer_uid, turn])),
    ),
  );
}

function isChange([claim, decision]: [StoredClaim, Decision]): boolean {
  return decision.outcome !== 'waiting' || decision.place !== claim.place || decision.waits_for !== claim.waits_for;
}

function isFarBack(claim: StoredClaim, decision: Decision): boolean {
  return claim.place !== null && decision.outcome === 'waiting' && decision.place > FRONT_OF_QUEUE;
}

async function apply(trx: Kysely<Tables>, claim: StoredClaim, decision: Decision): Promise<void> {
  const { kind, name, holder, lease } = claim;
  const update = trx.updateTable('claims').where((row) => row.and({ kind, name, holder, lease }));
  const now = new Date().toISOString();
  const left = { place: null, waits_for: null };
  if (decision.outcome === 'refused') {
    await update.set({ ...left, refusal: decision.reason }).execute();
  } else if (decision.outcome === 'waiting') {
    const { place, waits_for } = decision;
    await update.set({ place, waits_for }).execute();
    const tens = (number: number): number => Math.floor(number / 10);
    if (isFarBack(claim, decision) && tens(place) === tens(claim.place!)) return;
    await tell(trx, claim, `Number ${place} in the queue, waiting for ${waits_for}`);
  } else {
    await update.set({ ...left, granted_at: now }).execute();
    await takeTurn(trx, claim);
    const waited = secondsBetween(claim.requested_at, now).toFixed(1);
    if (claim.place !== null) await tell(trx, claim, `Going on, after ${waited} s in the queue`);
  }
}

async function takeTurn(trx: Kysely<Tables>, { kind, developer_uid }: StoredClaim): Promise<void> {
  const last = await trx.selectFrom('turns').select('turn').orderBy('turn', 'desc').limit(1).executeTakeFirst();
  const turn = (last?.turn ?? 0) + 1;
  await trx
    .insertInto('turns')
    .values({ kind, developer_uid, turn })
    .onConflict((conflict) => conflict.columns(['kind', 'developer_uid']).doUpdateSet({ turn }))
    .execute();
}

async function tell(
  trx: Kysely<Tables>,
  { holder, submission_id, stage }: StoredClaim,
  message: string,
): Promise<void> {
  const artifact = artifactOfConversion(holder);
  const sharers = artifact === undefined ? undefined : await findHolds(trx, { kind: 'artifact', name: artifact });
  // It is written with the change that it tells of, so it needs no key to come once.
  const event = { type: 'log', level: 'info', source: stage, key: `queue:${crypto.randomUUID()}`, message } as const;
  for (const id of sharers?.map((hold) => hold.holder) ?? [submission_id]) await appendEvents(trx, id, [event]);
}
