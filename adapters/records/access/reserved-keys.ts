import type { Kysely } from 'kysely';
import { hasReservedName, OPERATOR } from '../../../domain/access/keys.js';
import type { Gate } from '../../../domain/submission/run.js';
import { pinOf } from '../../../domain/capacity/holders.js';
import { routesChanged } from '../inference/routes.js';
import type { Tables } from '../database/tables.js';

/** Gives each key that has one of Slipway's own names another. It keeps working, and keeps what it is known to have made. */
export async function renameReservedKeys(db: Kysely<Tables>): Promise<void> {
  const keys = await db.selectFrom('keys').select(['key_id', 'developer_uid', 'role']).execute();
  const taken = new Set(keys.map(({ developer_uid }) => developer_uid));
  const reserved = keys.filter(hasReservedName);
  for (const name of new Set(reserved.map(({ developer_uid }) => developer_uid))) {
    let developer_uid = `${name}-key`;
    for (let count = 2; taken.has(developer_uid); count++) developer_uid = `${name}-key${count}`;
    const ids = reserved.filter((key) => key.developer_uid === name).map(({ key_id }) => key_id);
    await db.updateTable('keys').set({ developer_uid }).where('key_id', 'in', ids).execute();
    await moveOwnedRows(db, name, developer_uid);
    await routesChanged(db);
  }
}

async function moveOwnedRows(db: Kysely<Tables>, name: string, developer_uid: string): Promise<void> {
  const isOperators = name === OPERATOR.developer_uid;
  const named = await db.selectFrom('submissions').select(['id', 'gate']).where('developer_uid', '=', name).execute();
  for (const { id, gate } of named) {
    // Only what a developer submitted is held to allowed sources.
    const { allowed_sources, judge } = JSON.parse(gate) as Gate;
    if (isOperators ? !allowed_sources : judge) continue;
    await db.updateTable('submissions').set({ developer_uid }).where('id', '=', id).execute();
    await db.updateTable('claims').set({ developer_uid }).where('submission_id', '=', id).execute();
  }
  // Nothing tells such a key's pin from the operator's, so that stays the operator's.
  if (isOperators) return;
  const pins = db.updateTable('holds').where((row) => row.and(pinOf(name)));
  await pins.set(pinOf(developer_uid)).execute();
}
