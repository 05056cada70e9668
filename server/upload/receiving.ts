import pLimit from 'p-limit';
import { sweep } from '../../application/upload/removal.js';
import type { Caller } from '../../domain/access/keys.js';
import { labelOf, UPLOAD_SCHEME } from '../../domain/checkpoint/source.js';
import { formatBytes } from '../../domain/support/figures.js';
import type { OpenUpload, UploadRequest } from '../../domain/upload/api.js';
import { bytesOfParts, partNumbersOf } from '../../domain/upload/parts.js';
import { FILE_LIST } from '../../domain/upload/stored.js';
import type { Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';

const LISTINGS_AT_ONCE = 8;

/** Reserves an upload or finds it again, and says which parts the store lacks. With none lacking, it is complete. */
export async function beginUpload(context: Context, request: UploadRequest, caller: Caller): Promise<OpenUpload> {
  const { records, settings, uploadStore } = context;
  requireUploader(context, caller);
  const { quota } = settings.uploads;
  const begun = await records.uploads.begin(caller.developer_uid, request, quota);
  if ('needed' in begun) {
    const message =
      `${request.name} needs ${formatBytes(begun.needed)}, and ${caller.developer_uid} has used ` +
      `${formatBytes(begun.used)} of a quota of ${formatBytes(quota)}. See what takes it with \`slipway uploads list\`, ` +
      'and free some with `slipway uploads remove ID`, or ask the operator to raise uploads.quota.';
    throw new HttpError(403, 'quota_exceeded', message);
  }

  const { id, is_new, files } = begun;
  try {
    const distinct = new Map(files.map((file) => [file.folder, file])).values();
    const lacking = await pLimit(LISTINGS_AT_ONCE).map(distinct, async ({ name, size, folder }) => {
      const stored = new Set(await uploadStore.list(folder));
      return { file: name, size, parts: partNumbersOf(size).filter((number) => !stored.has(String(number))) };
    });
    const bytes = lacking.reduce((sum, { size, parts }) => sum + bytesOfParts(size, parts), 0);
    if (bytes > 0) await refuseIfDiskIsShort(context, bytes);
    // Before any part, so that a dry run can read the headers without the weights.
    if (!(await uploadStore.list(id)).includes(FILE_LIST)) {
      await uploadStore.put(id, FILE_LIST, Buffer.from(JSON.stringify(files)));
    }
    const complete = bytes === 0;
    await records.uploads.touch(id, { complete: Number(complete) });
    const missing = lacking.filter(({ parts }) => parts.length > 0).map(({ file, parts }) => ({ file, parts }));
    return { upload_id: id, source: labelOf({ type: 'upload', id, name: request.name }), complete, is_new, missing };
  } catch (error) {
    // A refused upload takes none of the quota.
    const folders = is_new ? await records.uploads.remove(id, ({ users }) => users.length === 0) : [];
    await sweep(context, folders).catch(() => undefined);
    throw error;
  }
}

export function requireUploader({ settings }: Context, { role }: Caller): void {
  if (role === 'admin' || settings.allows_uploads) return;
  const message =
    `This key may not upload. Ask the operator to add ${UPLOAD_SCHEME} to allowed_sources. ` +
    "To name a folder on the server's own disk, give --on-server.";
  throw new HttpError(403, 'forbidden', message);
}

/** The records may be on the same disk, so an upload stops well before it is full. */
export async function refuseIfDiskIsShort({ uploadStore, settings }: Context, bytes: number): Promise<void> {
  const free = (await uploadStore.freeBytes?.()) ?? Infinity;
  if (bytes + settings.min_free_disk <= free) return;
  const message =
    `The server's disk is too full for ${formatBytes(bytes)} more: it has ${formatBytes(free)} free, and must keep ` +
    `${formatBytes(settings.min_free_disk)} (min_free_disk). Ask the operator to free some space, and submit again.`;
  throw new HttpError(507, 'disk_full', message);
}
