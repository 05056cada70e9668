import { randomUUID } from 'node:crypto';
import { mkdir, open, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../domain/support/errors.js';
import { diskOf } from '../system/room.js';
import type { Stretch, UploadStore } from './store.js';

const BLOCK_BYTES = 2 ** 20;

export class FolderUploads implements UploadStore {
  constructor(private readonly root: string) {}

  async list(folder: string): Promise<string[]> {
    return (await readdir(join(this.root, folder)).catch(unlessMissing)) ?? [];
  }

  async put(folder: string, file: string, bytes: Uint8Array): Promise<void> {
    const draft = join(this.root, folder, `${randomUUID()}.tmp`);
    await mkdir(join(this.root, folder), { recursive: true });
    try {
      await writeFile(draft, bytes, { flush: true });
      await rename(draft, join(this.root, folder, file));
    } finally {
      await rm(draft, { force: true });
    }
  }

  async open(folder: string, file: string, start = 0, end = Infinity): Promise<Stretch | undefined> {
    const handle = await open(join(this.root, folder, file)).catch(unlessMissing);
    return handle && { start, body: handle.createReadStream({ start, end: end - 1, highWaterMark: BLOCK_BYTES }) };
  }

  remove(folder: string): Promise<void> {
    return rm(join(this.root, folder), { recursive: true, force: true, maxRetries: 3 });
  }

  async freeBytes(): Promise<number> {
    return (await diskOf(this.root)).free;
  }
}

function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
}
