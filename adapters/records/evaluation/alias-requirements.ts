import type { Kysely } from 'kysely';
import type { EvaluationPlan } from '../../../domain/evaluation/stored.js';
import type { Tables } from '../database/tables.js';

export interface Requirement {
  name: string;
  plan: EvaluationPlan;
  margin: number;
}

/** What a model must show before an alias moves to it. */
export class AliasRequirements {
  constructor(private readonly db: Kysely<Tables>) {}

  async list(like: { name?: string } = {}): Promise<Requirement[]> {
    const rows = await this.db
      .selectFrom('alias_requirements')
      .selectAll()
      .where((row) => row.and(like))
      .orderBy('name')
      .execute();
    return rows.map(({ name, plan, margin }) => ({ name, plan: JSON.parse(plan) as EvaluationPlan, margin }));
  }

  async set({ name, plan, margin }: Requirement): Promise<void> {
    const columns = { set_id: plan.set_id, plan: JSON.stringify(plan), margin };
    await this.db
      .insertInto('alias_requirements')
      .values({ name, ...columns })
      .onConflict((conflict) => conflict.column('name').doUpdateSet(columns))
      .execute();
  }

  async lift(name: string): Promise<void> {
    await this.db.deleteFrom('alias_requirements').where('name', '=', name).execute();
  }
}
