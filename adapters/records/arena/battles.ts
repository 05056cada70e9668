import type { Kysely } from 'kysely';
import type { Vote } from '../../../domain/arena/api.js';
import type { BattleOutcome, Winner } from '../../../domain/arena/outcomes.js';
import { grouped } from '../database/grouped.js';
import { appendOutcomes } from './outcomes.js';
import type { Tables } from '../database/tables.js';

export type NewBattle = Omit<Tables['battles'], 'time' | 'winner'>;

export interface Ballot {
  battle_id: string;
  winner: Winner;
  /** Left out, it may vote on anyone's battle. */
  asker?: string;
}

/** Battles that people vote on. Neither the conversation nor the replies are kept. */
export class Battles {
  readonly open = grouped((battles: NewBattle[]) => this.insert(battles));
  /** Gives the vote that stands, which may be an earlier one, or undefined if there is no such battle. */
  readonly vote = grouped((ballots: Ballot[]) => this.count(ballots));

  constructor(private readonly db: Kysely<Tables>) {}

  noteErrors(errors: BattleOutcome[]): Promise<void> {
    return this.db.transaction().execute((trx) => appendOutcomes(trx, 'people', errors));
  }

  private async insert(battles: NewBattle[]): Promise<void[]> {
    const rows = battles.map((battle) => ({ ...battle, time: new Date().toISOString() }));
    await this.db.transaction().execute((trx) => trx.insertInto('battles').values(rows).execute());
    return [];
  }

  private count(ballots: Ballot[]): Promise<(Vote | undefined)[]> {
    return this.db.transaction().execute(async (trx) => {
      const ids = ballots.map(({ battle_id }) => battle_id);
      const rows = await trx.selectFrom('battles').selectAll().where('battle_id', 'in', ids).execute();
      const battles = new Map(rows.map((row) => [row.battle_id, row]));
      const votes = ballots.map(({ battle_id, winner, asker }) => {
        const battle = battles.get(battle_id);
        if (!battle || (asker ?? battle.asker) !== battle.asker) return undefined;
        const counted = battle.winner === null;
        return {
          battle_id,
          model_a: battle.model_a,
          model_b: battle.model_b,
          winner: (battle.winner ??= winner),
          counted,
        };
      });

      const counted = votes.filter((vote): vote is Vote => vote?.counted === true);
      for (const winner of new Set(counted.map((vote) => vote.winner))) {
        const won = counted.filter((vote) => vote.winner === winner).map(({ battle_id }) => battle_id);
        await trx.updateTable('battles').set({ winner }).where('battle_id', 'in', won).execute();
      }
      await appendOutcomes(
        trx,
        'people',
        counted.map((vote) => ({ ...vote, outcome: vote.winner })),
      );
      return votes;
    });
  }
}
