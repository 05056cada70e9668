import type { StoredUpload } from '../../adapters/records/upload/uploads.js';
import { expiryOf, sweep } from '../../application/upload/removal.js';
import type { Survey } from './survey.js';

/** Developers' uploads that nothing has needed for `uploads.keep`, whole or not. */
export async function compareUploads({ services, actions }: Survey): Promise<void> {
  const { records, settings } = services;
  const hasExpired = (upload: StoredUpload): boolean =>
    (expiryOf(upload, settings.uploads.keep)?.getTime() ?? Infinity) <= Date.now();

  for (const { id, developer_uid } of (await records.uploads.list()).filter(hasExpired)) {
    const run = async (): Promise<void> => sweep(services, await records.uploads.remove(id, hasExpired));
    actions.push({ what: `remove the unused upload ${id} of ${developer_uid}`, holdReason: 'records', run });
  }
  const trash = await records.uploadTrash.due();
  if (trash.length > 0) actions.push({ what: 'sweep up after removed uploads', run: () => sweep(services, trash) });
}
