import type { Adapters } from '../../adapters/index.js';
import type { StoredUpload } from '../../adapters/records/upload/uploads.js';

/** Null while an open submission names it, since a repair or a resubmission may read the source again. */
export function expiryOf({ users, idle_since }: StoredUpload, keepSeconds: number): Date | null {
  return users.length > 0 ? null : new Date(Date.parse(idle_since) + keepSeconds * 1000);
}

/** Deletes folders that are in the trash. What a killed process leaves there, the reconciler sweeps. */
export async function sweep(
  { records, uploadStore }: Pick<Adapters, 'records' | 'uploadStore'>,
  folders: string[],
): Promise<void> {
  for (const folder of folders) {
    await uploadStore.remove(folder);
    await records.uploadTrash.swept(folder);
  }
}
