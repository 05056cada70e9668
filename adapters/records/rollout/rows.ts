import type { Kysely } from 'kysely';
import { OPEN_ROLLOUT_STATUSES } from '../../../domain/rollout/status.js';
import type { StoredRollout } from '../../../domain/rollout/stored.js';
import type { Tables } from '../database/tables.js';

export async function openRollouts(db: Kysely<Tables>, like: { alias?: string } = {}): Promise<StoredRollout[]> {
  const query = db.selectFrom('rollouts').selectAll().where('status', 'in', OPEN_ROLLOUT_STATUSES);
  return (await query.where((row) => row.and(like)).execute()).map(fromRow);
}

export function toRow({ rollout_id, number, alias, status, ...body }: StoredRollout): Tables['rollouts'] {
  return { rollout_id, number, alias, status, body: JSON.stringify(body) };
}

export function fromRow({ body, ...row }: Tables['rollouts']): StoredRollout {
  return { ...(JSON.parse(body) as StoredRollout), ...row };
}
