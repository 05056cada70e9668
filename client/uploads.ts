import type { OpenUpload, UploadList, UploadRecord } from '../domain/upload/api.js';
import { partNumbersOf, rangeOfPart } from '../domain/upload/parts.js';
import { Connection } from './connection.js';

export interface LocalFile {
  name: string;
  size: number;
  read(start: number, size: number): Promise<Uint8Array<ArrayBuffer>>;
}

/** `name` is the folder's, or that of a `.gguf` file among `files`. */
export interface LocalFolder<File extends LocalFile = LocalFile> {
  name: string;
  files: File[];
}

export type HashedFolder<File extends LocalFile = LocalFile> = LocalFolder<File & { parts: string[] }>;

/** Is told the size of each part that is done. */
type OnPart = (bytes: number) => void;

const PARTS_AT_ONCE = 4;
/** Enough for four parts at once at half a megabit a second. */
const PART_SECONDS = 600;

/** Reads each file once, for the hashes that an upload declares. */
export async function hashFolder<File extends LocalFile>(
  { name, files }: LocalFolder<File>,
  onPart?: OnPart,
): Promise<HashedFolder<File>> {
  const hashed = files.map((file) => ({ ...file, parts: [] as string[] }));
  const parts = hashed.flatMap((file) => partNumbersOf(file.size).map((number) => ({ file, number })));
  await inLanes(parts, async ({ file, number }) => {
    const bytes = await readPart(file, number);
    const hash = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));
    file.parts[number - 1] = Array.from(hash, (byte) => byte.toString(16).padStart(2, '0')).join('');
    onPart?.(bytes.length);
  });
  return { name, files: hashed };
}

/** The part of `SlipwayClient` that sends checkpoints to the server. */
export class UploadsClient extends Connection {
  /** Sends what the server lacks, and gives the `source` to submit. Call it again to resume. */
  async upload(folder: HashedFolder, onPart?: OnPart): Promise<OpenUpload> {
    let open = await this.beginUpload(folder);
    while (!open.complete) {
      await this.sendParts(folder, open, onPart);
      open = await this.beginUpload(folder);
    }
    return open;
  }

  /** Reserves room under the quota, or finds the upload with this content, and says what is missing. */
  beginUpload({ name, files }: HashedFolder): Promise<OpenUpload> {
    const body = { name, files: files.map(({ name, size, parts }) => ({ name, size, parts })) };
    return this.reconnecting(() => this.call('POST', '/api/uploads', { body, timeoutSeconds: PART_SECONDS }));
  }

  async sendParts(
    { files }: LocalFolder,
    { upload_id, missing }: Pick<OpenUpload, 'upload_id' | 'missing'>,
    onPart?: OnPart,
  ): Promise<void> {
    const parts = missing.flatMap(({ file, parts }) => parts.map((number) => ({ file, number })));
    await inLanes(parts, async ({ file, number }) => {
      const bytes = await readPart(
        files.find(({ name }) => name === file)!,
        number,
      );
      const path = `${uploadPath(upload_id)}/parts/${number}?file=${encodeURIComponent(file)}`;
      const headers = { 'content-type': 'application/octet-stream' };
      await this.reconnecting(() => this.call('PUT', path, { upload: bytes, headers, timeoutSeconds: PART_SECONDS }));
      onPart?.(bytes.length);
    });
  }

  listUploads(): Promise<UploadList> {
    return this.call('GET', '/api/uploads');
  }

  /** Rejects while a pending submission needs it. */
  removeUpload(uploadId: string): Promise<UploadRecord> {
    return this.call('POST', `${uploadPath(uploadId)}/remove`, { timeoutSeconds: PART_SECONDS });
  }
}

function uploadPath(id: string): string {
  return `/api/uploads/${encodeURIComponent(id)}`;
}

function readPart(file: LocalFile, number: number): Promise<Uint8Array<ArrayBuffer>> {
  const { start, size } = rangeOfPart(file.size, number);
  return file.read(start, size);
}

/** A lane that fails closes the queue, and the others end with the item that they have. */
async function inLanes<Item>(items: Item[], work: (item: Item) => Promise<void>): Promise<void> {
  const queue = (function* () {
    yield* items;
  })();
  const lanes = Array.from({ length: PARTS_AT_ONCE }, async () => {
    for (const item of queue) await work(item);
  });
  await Promise.allSettled(lanes);
  await Promise.all(lanes);
}
