import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync } from 'node:fs';
import { appendFile, rm, statfs } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const INSIDE = 'SLIPWAY_CHAOS_HAS_MOUNTS';
const UNSHARE = ['--mount', ...(process.getuid?.() === 0 ? [] : ['--map-current-user', '--keep-caps'])];

/** Whether this process has mounts of its own, which end with it. */
export const hasOwnMounts = INSIDE in process.env;

/** Runs this program again with mounts of its own, and exits as that does. It returns only if the system allows none. */
export async function restartWithOwnMounts(interrupted: AbortSignal) {
  if (spawnSync('unshare', [...UNSHARE, 'mount', '-t', 'tmpfs', 'tmpfs', tmpdir()]).status !== 0) return;
  const child = spawn('unshare', [...UNSHARE, ...process.argv], {
    env: { ...process.env, [INSIDE]: '1' },
    stdio: 'inherit',
  });
  interrupted.addEventListener('abort', () => child.kill('SIGTERM'));
  const [code] = await once(child, 'exit');
  process.exit(code ?? 1);
}

/** A folder that is a small file system of its own, where mounts are allowed. */
export class Disk {
  isFull = false;

  constructor(readonly folder: string) {
    mkdirSync(folder);
    if (hasOwnMounts) execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=256m,mode=711', 'tmpfs', folder]);
  }

  /** Takes all the room for so long, with whatever is freed meanwhile. */
  async fill(milliseconds: number) {
    const filler = join(this.folder, 'filler');
    this.isFull = true;
    for (const end = Date.now() + milliseconds; Date.now() < end; await sleep(100)) {
      const { bavail, bsize } = await statfs(this.folder);
      // It fails if another writer took some of the room first.
      await appendFile(filler, Buffer.alloc(bavail * bsize)).catch(() => undefined);
    }
    await rm(filler, { force: true });
    this.isFull = false;
  }

  /** In a folder beside it, since the mount ends with this process. */
  keepFiles() {
    cpSync(this.folder, `${this.folder}-kept`, { recursive: true, filter: (path) => basename(path) !== 'filler' });
  }

  close() {
    if (hasOwnMounts) execFileSync('umount', ['--lazy', this.folder]);
  }
}
