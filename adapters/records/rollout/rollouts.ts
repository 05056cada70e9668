import { randomBytes } from 'node:crypto';
import type { Kysely } from 'kysely';
import { wholly } from '../../../domain/inference/targets.js';
import type { Finding } from '../../../domain/rollout/api.js';
import { isRollingOut } from '../../../domain/rollout/status.js';
import { TALLY_COUNTS, type StepTally, type StoredRollout, type Tally } from '../../../domain/rollout/stored.js';
import { dropHolds, useModel } from '../capacity/holds.js';
import type { Tables } from '../database/tables.js';
import { applyMove, lastMove, note } from '../inference/aliases.js';
import { Routes, routesChanged } from '../inference/routes.js';
import { fromRow, openRollouts, toRow } from './rows.js';

export type NewRollout = Pick<StoredRollout, 'alias' | 'incumbent' | 'candidate' | 'plan' | 'actor' | 'purpose'>;

export interface Ending {
  status: 'promoted' | 'rolled_back';
  reason: string;
  actor: string;
  /** Of the step under way. */
  evidence: Finding[];
  /** The step passed on its evidence, and nobody cut it short. */
  passed?: boolean;
}

/** What a change was decided from. It is made only if that is still so. */
export type Seen = Pick<StoredRollout, 'rollout_id'> & Partial<Pick<StoredRollout, 'step' | 'status'>>;

/** While a rollout is open, the gateways send its candidate `weight` percent of the alias's traffic. */
export class Rollouts {
  constructor(private readonly db: Kysely<Tables>) {}

  /** If the alias has one that is open, returns that instead. */
  create(fresh: NewRollout): Promise<StoredRollout | 'not_deployed' | 'overtaken'> {
    const { alias, incumbent, candidate, actor } = fresh;
    return this.db.transaction().execute(async (trx) => {
      const [open] = await openRollouts(trx, { alias });
      if (open) return open;
      const move = await lastMove(trx, alias);
      if (move?.submission_id !== incumbent || move.split) return 'overtaken';
      const rollout_id = `rollout-${randomBytes(5).toString('hex')}`;
      for (const id of [candidate, incumbent]) {
        if (await useModel(trx, id, rollout_id)) continue;
        await dropHolds(trx, { kind: 'model', holder: rollout_id });
        return 'not_deployed';
      }
      await routesChanged(trx);
      const rollout: StoredRollout = {
        ...fresh,
        rollout_id,
        // Responses' ids carry it, so it must not come again after a deletion.
        number: await new Routes(trx).version(),
        status: 'running',
        reason: "It waits for a worker to check the alias's gates",
        step: 0,
        weight: 0,
        steps: [],
        held_seconds: 0,
        created_at: new Date().toISOString(),
        ended_at: null,
      };
      await trx.insertInto('rollouts').values(toRow(rollout)).execute();
      await note(trx, candidate, `${actor} began to roll it out to ${alias}, as ${rollout_id}`);
      return rollout;
    });
  }

  async get(rollout_id: string): Promise<StoredRollout | undefined> {
    return (await this.list({ rollout_id }, 1))[0];
  }

  /** Newest first. */
  async list(like: { rollout_id?: string; alias?: string }, limit: number): Promise<StoredRollout[]> {
    const query = this.db
      .selectFrom('rollouts')
      .selectAll()
      .where((row) => row.and(like));
    return (await query.orderBy('number', 'desc').limit(limit).execute()).map(fromRow);
  }

  open(like: { alias?: string } = {}): Promise<StoredRollout[]> {
    return openRollouts(this.db, like);
  }

  /** For each group of users. */
  tallies(key: Pick<StepTally, 'rollout_id' | 'step' | 'submission_id'>): Promise<Tally[]> {
    return this.db
      .selectFrom('rollout_tallies')
      .select(TALLY_COUNTS)
      .where((row) => row.and(key))
      .execute();
  }

  /** For what changes no traffic. */
  save(seen: Seen, change: Partial<Pick<StoredRollout, 'status' | 'reason' | 'held_seconds'>>): Promise<boolean> {
    return this.edit(seen, async (trx, { rollout_id, candidate }) => {
      if (change.status) await note(trx, candidate, `${rollout_id} is ${change.status}: ${change.reason}`);
      return change;
    });
  }

  /** Ends the gates or the step under way as passed, and begins the next. */
  advance(seen: Seen, evidence: Finding[]): Promise<boolean> {
    return this.edit(seen, async (trx, rollout) => {
      const { plan, step, candidate, alias, rollout_id } = rollout;
      const weight = plan.steps[step]!;
      const begun = { weight, started_at: new Date().toISOString(), ended_at: null, outcome: null, evidence: [] };
      await routesChanged(trx);
      await note(trx, candidate, `It now gets ${weight}% of the traffic of ${alias} (${rollout_id})`);
      const steps = [...withLastEnded(rollout, 'passed', evidence), begun];
      return { step: step + 1, weight, steps, held_seconds: 0, reason: 'It waits for requests' };
    });
  }

  /** The traffic, the alias and the record change at once. A candidate that is being taken down is not promoted. */
  end(seen: Seen, { evidence, passed, actor, ...ending }: Ending): Promise<boolean> {
    return this.edit(seen, async (trx, rollout) => {
      const { rollout_id, alias: name, candidate, purpose } = rollout;
      const reason = [rollout_id, purpose].filter(Boolean).join(': ');
      const move = { name, action: 'set', targets: wholly(candidate), actor, reason } as const;
      if (ending.status === 'promoted' && (await applyMove(trx, move)) === 'not_deployed')
        ending = { status: 'rolled_back', reason: `${candidate} was taken down` };
      await dropHolds(trx, { kind: 'model', holder: rollout_id });
      await routesChanged(trx);
      const isPromoted = ending.status === 'promoted';
      await note(trx, candidate, `${rollout_id} is ${isPromoted ? 'promoted' : 'rolled back'}: ${ending.reason}`);
      const steps = withLastEnded(rollout, passed ? 'passed' : 'stopped', evidence);
      return { ...ending, steps, weight: isPromoted ? 100 : 0, ended_at: new Date().toISOString() };
    });
  }

  /** Returns false, and changes nothing, if the rollout has ended or is not as it was seen. */
  private edit(
    { rollout_id, step, status }: Seen,
    change: (trx: Kysely<Tables>, rollout: StoredRollout) => Promise<Partial<StoredRollout>>,
  ): Promise<boolean> {
    return this.db.transaction().execute(async (trx) => {
      const rollout = await new Rollouts(trx).get(rollout_id);
      if (!rollout || !isRollingOut(rollout)) return false;
      if ((step ?? rollout.step) !== rollout.step || (status ?? rollout.status) !== rollout.status) return false;
      const row = toRow({ ...rollout, ...(await change(trx, rollout)) });
      await trx.updateTable('rollouts').set(row).where('rollout_id', '=', rollout_id).execute();
      return true;
    });
  }
}

/** No two may have the same key. */
export async function addTallies(trx: Kysely<Tables>, tallies: StepTally[]): Promise<void> {
  if (tallies.length === 0) return;
  await trx
    .insertInto('rollout_tallies')
    .values(tallies)
    .onConflict((conflict) =>
      conflict
        .columns(['rollout_id', 'step', 'submission_id', 'user_group'])
        .doUpdateSet((row) =>
          Object.fromEntries(
            TALLY_COUNTS.map((count) => [count, row(`rollout_tallies.${count}`, '+', row.ref(`excluded.${count}`))]),
          ),
        ),
    )
    .execute();
}

function withLastEnded(
  { steps }: StoredRollout,
  outcome: 'passed' | 'stopped',
  evidence: Finding[],
): StoredRollout['steps'] {
  const ended_at = new Date().toISOString();
  return steps.map((step) => (step.outcome ? step : { ...step, ended_at, outcome, evidence }));
}
