import type { Kysely } from 'kysely';
import type { StepTally } from '../../../domain/rollout/stored.js';
import {
  USAGE_COUNTS,
  type UsageCounts,
  type UsageGroup,
  type UsageQuery,
  type UsageRow,
} from '../../../domain/usage/api.js';
import type { Tables } from '../database/tables.js';
import { addTallies } from '../rollout/rollouts.js';

/** What a gateway has counted since it last wrote. */
export interface Reading {
  usage: Tables['usage'][];
  /** When each model last had a request. */
  used: [id: string, time: string][];
  tallies: StepTally[];
}

const COLUMNS = {
  day: ['day'],
  key: ['key_id', 'developer_uid'],
  developer: ['developer_uid'],
  alias: ['alias'],
  model: ['submission_id'],
} as const satisfies Record<UsageGroup, (keyof Tables['usage'])[]>;

/** Requests and tokens, summed for each day. */
export class Usage {
  constructor(private readonly db: Kysely<Tables>) {}

  add({ usage, used, tallies }: Reading): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      await addUsage(trx, usage);
      await addTallies(trx, tallies);
      for (const [id, last_used_at] of used) {
        await trx
          .updateTable('submissions')
          .set({ last_used_at })
          .where((row) => row.and({ id, status: 'deployed' }))
          .where((row) => row('last_used_at', 'is', null).or('last_used_at', '<', last_used_at))
          .execute();
      }
    });
  }

  async report(
    { by, since, until }: Required<UsageQuery>,
    like: { developer_uid?: string },
    limit: number,
  ): Promise<UsageRow[]> {
    const columns = [...new Set(by.flatMap((group) => COLUMNS[group]))];
    const rows = await this.db
      .selectFrom('usage')
      .select(columns)
      .select((row) => USAGE_COUNTS.map((count) => row.cast<number>(row.fn.sum(count), 'bigint').as(count)))
      .where('day', '>=', since)
      .where('day', '<=', until)
      .where((row) => row.and(like))
      .groupBy(columns)
      .$if(by.includes('day'), (query) => query.orderBy('day'))
      .orderBy(({ fn }) => fn.sum('requests'), 'desc')
      .limit(limit)
      .execute();
    const shown = (row: object): object =>
      Object.fromEntries(Object.entries(row).map(([name, value]) => [name, value === '' ? null : value]));
    return rows.map(shown) as UsageRow[];
  }
}

/** The keys and aliases keep their counts, which then name no model. */
export async function forgetUsageOf(trx: Kysely<Tables>, id: string): Promise<void> {
  const rows = await trx.deleteFrom('usage').where('submission_id', '=', id).returningAll().execute();
  await addUsage(
    trx,
    rows.map((row) => ({ ...row, submission_id: '' })),
  );
}

async function addUsage(trx: Kysely<Tables>, rows: Tables['usage'][]): Promise<void> {
  for (const counted of rows) {
    await trx
      .insertInto('usage')
      .values(counted)
      .onConflict((conflict) =>
        conflict.columns(['day', 'key_id', 'alias', 'submission_id']).doUpdateSet((row) => {
          const sumOf = (count: keyof UsageCounts) => [count, row(`usage.${count}`, '+', counted[count])] as const;
          return Object.fromEntries(USAGE_COUNTS.map(sumOf));
        }),
      )
      .execute();
  }
}
