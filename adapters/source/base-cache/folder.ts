import { existsSync } from 'node:fs';
import { mkdir, open, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { tryLock } from '../../system/lock.js';
import { diskOf } from '../../system/room.js';
import type { Release, Shelf } from './shelf.js';

export class FolderShelf implements Shelf {
  constructor(
    private readonly root: string,
    private readonly minFree: number,
  ) {}

  /** Never more than half of what would be free without it, so that later work finds room too. */
  async room(spare: number): Promise<number> {
    let room = (await diskOf(this.root)).free - this.minFree;
    for (const entry of await this.entries()) {
      const folder = join(this.root, entry);
      const sizes = (await listed(folder)).map(async (file) => (await stat(join(folder, file)).catch(() => {}))?.size);
      for (const size of await Promise.all(sizes)) room += size ?? 0;
    }
    return Math.max(0, Math.min(room / 2, room - spare));
  }

  entries(): Promise<string[]> {
    return listed(this.root);
  }

  remove(entry: string): Promise<void> {
    return rm(join(this.root, entry), { recursive: true, force: true, maxRetries: 3 });
  }

  has(key: string): Promise<boolean> {
    return Promise.resolve(existsSync(join(this.root, key)));
  }

  async read(key: string, into: Buffer): Promise<number> {
    const file = await open(join(this.root, key)).catch(() => undefined);
    return file ? (await file.read(into, 0, into.length, 0).finally(() => file.close())).bytesRead : 0;
  }

  async write(key: string, bytes: Buffer): Promise<void> {
    const path = join(this.root, key);
    // A base may be private, and the machine shared.
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(path, bytes, { mode: 0o600 });
  }

  claim(key: string): Promise<Release | undefined> {
    return Promise.resolve(tryLock(join(this.root, `${key}.claim`)));
  }
}

function listed(folder: string): Promise<string[]> {
  return readdir(folder).catch(() => []);
}
