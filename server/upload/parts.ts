import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Caller } from '../../domain/access/keys.js';
import { InvalidInput } from '../../domain/support/errors.js';
import { rangeOfPart } from '../../domain/upload/parts.js';
import type { Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';
import { refuseIfDiskIsShort, requireUploader } from './receiving.js';

interface PartName {
  id: string;
  file: string;
  number: number;
}

const AT_ONCE = 16;
const AT_ONCE_FOR_ONE_DEVELOPER = 4;
/** A connection that has dropped without a word must give up its turn. */
const STALL_MS = 30_000;

/** Takes parts into the store. A part is read only when it has its turn, so at most 128 MiB of them are in memory. */
export class PartReceiver {
  private readonly all = pLimit(AT_ONCE);
  private readonly byDeveloper = new Map<string, LimitFunction>();

  constructor(private readonly context: Context) {}

  receive(caller: Caller, part: PartName, body: IncomingMessage): Promise<void> {
    requireUploader(this.context, caller);
    const { developer_uid } = caller;
    const own = this.byDeveloper.get(developer_uid) ?? pLimit(AT_ONCE_FOR_ONE_DEVELOPER);
    this.byDeveloper.set(developer_uid, own);
    return own(() => this.all(() => this.store(developer_uid, part, body)));
  }

  private async store(developer_uid: string, part: PartName, body: IncomingMessage): Promise<void> {
    const { records, settings, uploadStore } = this.context;
    const { id, file, number } = part;
    const what = `part ${number} of ${JSON.stringify(file)}`;
    const missing = new HttpError(
      404,
      'not_found',
      `${developer_uid} has no upload ${id} with a ${what}. If it was removed, submit the folder again.`,
    );
    const expected = await records.uploads.part(developer_uid, part);
    if (!expected?.sha256) throw missing;
    const { size } = rangeOfPart(expected.size, number);
    await refuseIfDiskIsShort(this.context, size);

    const bytes = await readMatching(body, size, expected.sha256);
    if (!bytes) {
      const message = `${what} does not have the size and SHA-256 that were declared for it. Send it again.`;
      throw new InvalidInput('The request', [{ key: '', message }]);
    }
    await uploadStore.put(expected.folder, String(number), bytes);
    // The quota no longer counts a file that was removed meanwhile.
    if (!(await records.uploads.hasFile(expected.folder))) {
      await uploadStore.remove(expected.folder);
      throw missing;
    }
    const isAging = Date.now() - Date.parse(expected.used_at) > (settings.uploads.keep * 1000) / 100;
    if (isAging) await records.uploads.touch(id);
  }
}

/** Undefined if the body is any other than the one expected. */
async function readMatching(body: IncomingMessage, size: number, sha256: string): Promise<Buffer | undefined> {
  const bytes = Buffer.allocUnsafe(size);
  const hash = createHash('sha256');
  const stall = setTimeout(() => body.destroy(), STALL_MS);
  let length = 0;
  try {
    for await (const chunk of body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      if (length + chunk.length > size) return undefined;
      length += chunk.copy(bytes, length);
      hash.update(chunk);
      stall.refresh();
    }
  } catch {
    throw new HttpError(499, 'client_left', 'The connection closed before the part had arrived.');
  } finally {
    clearTimeout(stall);
  }
  return length === size && hash.digest('hex') === sha256 ? bytes : undefined;
}
