import { randomUUID } from 'node:crypto';
import type { Kysely } from 'kysely';
import { aliasHolder, describeUser } from '../../../domain/capacity/holders.js';
import { CHILD_KINDS } from '../../../domain/measurement/kinds.js';
import { measurementName, submissionOfHolder } from '../../../domain/support/temporal-names.js';
import type { Awake, Sleep, SleepState } from '../../../domain/sleep/state.js';
import type { Phase } from '../../../domain/submission/run.js';
import type { Submission } from '../../../domain/submission/stored.js';
import { dropHolds, findHolds } from '../capacity/holds.js';
import type { Tables } from '../database/tables.js';
import { routesChanged } from '../inference/routes.js';
import { editOrThrow, refuseLate, type Edit } from '../submission/edit.js';

/** Each start of an engine has its own lease, which tells a late attempt from the present one. */
type Start = Phase & { lease: string };

export type SleepStanding = Sleep & Pick<Submission, 'status' | 'health' | 'health_reason'> & { fenced: number };

/** Deployed models giving up their engines, and getting them back. Only a model's own workflow writes here. */
export class Sleepers {
  constructor(private readonly db: Kysely<Tables>) {}

  standingOf(id: string): Promise<SleepStanding | undefined> {
    return this.db
      .selectFrom('submissions')
      .select(['status', 'fenced', 'health', 'health_reason', 'sleep', 'sleep_reason', 'sleep_changed_at'])
      .where('id', '=', id)
      .executeTakeFirst();
  }

  /** By id, the users that keep a model awake. `aliases` are those that do not, and nor does a user that sleeps itself. */
  async keepers(aliases: string[], like: { name?: string } = {}): Promise<Map<string, string[]>> {
    const holds = await this.db
      .selectFrom('holds')
      .leftJoin('submissions', 'id', 'holder')
      .select(['name', 'holder', 'lease'])
      .where((row) => row.and({ kind: 'model', ...like }))
      .where((row) => row('sleep', 'is', null).or('sleep', 'in', ['falling', 'waking']))
      .execute();
    const lenient = aliases.map(aliasHolder);
    const keepers = new Map<string, string[]>();
    for (const hold of holds.filter(({ holder }) => !lenient.includes(holder)))
      keepers.set(hold.name, [...(keepers.get(hold.name) ?? []), describeUser(hold)]);
    return keepers;
  }

  async awake(aliases: string[], like: { id?: string } = {}): Promise<Awake[]> {
    const rows = await this.db
      .selectFrom('holds')
      .innerJoin('submissions', 'id', 'holder')
      .select(['id', 'phase', 'fenced', 'health', 'sleep', 'sleep_changed_at', 'status_changed_at', 'last_used_at'])
      .select((row) => {
        const own = row.selectFrom('measurements').select('kind').whereRef('submission_id', '=', 'submissions.id');
        return own.where('outcome', 'is', null).limit(1).as('measuring');
      })
      .where((row) => row.and({ 'holds.kind': 'slot', status: 'deployed', ...like }))
      .execute();
    const keepers = await this.keepers(aliases, like.id === undefined ? {} : { name: like.id });
    const children = rows.flatMap(({ id, measuring }) =>
      measuring ? CHILD_KINDS.map((kind) => measurementName({ submission_id: id, kind })) : [],
    );
    const uses =
      children.length > 0
        ? await this.db
            .selectFrom('holds')
            .selectAll()
            .where('kind', '=', 'model')
            .where('holder', 'in', children)
            .execute()
        : [];
    return rows.map((row) => ({
      id: row.id,
      phase: row.phase,
      keptBy: keepers.get(row.id) ?? [],
      measuredBy: uses.filter(({ holder }) => submissionOfHolder(holder) === row.id).map(({ name }) => name),
      isOccupied: row.measuring !== null || row.health !== 'healthy' || row.sleep === 'waking',
      isLeaving: row.fenced === 1 || row.sleep === 'falling',
      since: Date.parse(row.sleep_changed_at ?? row.status_changed_at),
      lastUsed: row.last_used_at === null ? null : Date.parse(row.last_used_at),
    }));
  }

  /** From here on the gateways hold its new requests back. Returns why it must stay awake, or that it sleeps already. */
  beginFalling(at: Start, reason: string, aliases: string[]): Promise<'falling' | 'asleep' | { why: string }> {
    return editOrThrow(this.db, at, async (edit) => {
      const { trx, submission } = edit;
      if (submission.sleep === 'asleep' || submission.sleep === 'crowded_out') return 'asleep';
      if (submission.sleep === 'falling') return 'falling';
      await refuseLate(edit, at);
      const [model] = await new Sleepers(trx).awake(aliases, { id: submission.id });
      if (model?.keptBy.length) return { why: `it is in use by ${model.keptBy.join(', ')}` };
      if (model?.isOccupied) return { why: 'it is being measured, woken or repaired' };
      await change(edit, 'falling', reason);
      return 'falling';
    });
  }

  /** Its requests did not end in time. */
  stayAwake(at: Start): Promise<void> {
    return editOrThrow(this.db, at, async (edit) => {
      await refuseLate(edit, at);
      if (edit.submission.sleep === 'falling') await change(edit, null, null);
    });
  }

  /** Gives up its slot, once its service is gone. */
  endFalling(at: Phase): Promise<void> {
    return editOrThrow(this.db, at, async (edit) => {
      const { trx, submission } = edit;
      const services = await findHolds(trx, { kind: 'service', holder: submission.id });
      if (submission.sleep !== 'falling' || services.length > 0) return;
      await dropHolds(trx, { kind: 'slot', holder: submission.id });
      await change(edit, 'asleep', submission.sleep_reason, `Asleep: ${submission.sleep_reason}`);
    });
  }

  /** Undefined if it is awake. */
  beginWaking(at: Start): Promise<Submission | undefined> {
    return editOrThrow(this.db, at, async (edit) => {
      const { submission } = edit;
      if (submission.sleep === null) return undefined;
      await refuseLate(edit, at);
      if (submission.sleep !== 'waking') await change(edit, 'waking', submission.sleep_reason);
      return submission;
    });
  }

  /** It found no room, and goes on sleeping. Only the attempt that has the slot's claim counts. */
  crowdOut(at: Start, reason: string): Promise<void> {
    return editOrThrow(this.db, at, async (edit) => {
      const slot = { kind: 'slot', holder: at.submission_id, lease: at.lease } as const;
      if (edit.submission.sleep !== 'waking' || (await findHolds(edit.trx, slot)).length === 0) return;
      await dropHolds(edit.trx, slot);
      await change(edit, 'crowded_out', reason, reason);
    });
  }

  endWaking(at: Start): Promise<void> {
    return editOrThrow(this.db, at, async (edit) => {
      await refuseLate(edit, at);
      const { sleep, sleep_changed_at } = edit.submission;
      if (sleep !== 'waking') return;
      await edit.set({ health: 'healthy', health_reason: null });
      await change(
        edit,
        null,
        null,
        `Awake, after ${((Date.now() - Date.parse(sleep_changed_at!)) / 1000).toFixed(1)} s`,
      );
    });
  }
}

async function change(
  { trx, set, emit }: Edit,
  sleep: SleepState | null,
  sleep_reason: string | null,
  message?: string,
): Promise<void> {
  await set({ sleep, sleep_reason, sleep_changed_at: new Date().toISOString() });
  await routesChanged(trx);
  const level = sleep === 'crowded_out' ? 'warn' : 'info';
  if (message) await emit([{ type: 'log', level, source: 'engine', key: randomUUID(), message }]);
}
