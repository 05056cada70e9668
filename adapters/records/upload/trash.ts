import type { Kysely } from 'kysely';
import type { Tables } from '../database/tables.js';

/** No write that began before a removal is still under way after this. */
const LATE_WRITE_MS = 3_600_000;

/** The folders of removed uploads. Each is swept twice, because the last write of a killed server can land late. */
export class UploadTrash {
  constructor(private readonly db: Kysely<Tables>) {}

  async due(): Promise<string[]> {
    const query = this.db.selectFrom('upload_trash').select('folder');
    const rows = await query.where((row) => row('swept', '=', 0).or('since', '<', longAgo())).execute();
    return rows.map(({ folder }) => folder);
  }

  swept(folder: string): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      await trx.deleteFrom('upload_trash').where('folder', '=', folder).where('since', '<', longAgo()).execute();
      await trx.updateTable('upload_trash').set({ swept: 1 }).where('folder', '=', folder).execute();
    });
  }
}

function longAgo(): string {
  return new Date(Date.now() - LATE_WRITE_MS).toISOString();
}
