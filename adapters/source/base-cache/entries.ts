import type { Shelf } from './shelf.js';

/** An entry's name ends in its full size, so that one which is still being filled counts for all of it. */
const ENTRY = /^[0-9a-f]{32}-(\d+)$/;

export function entryNameOf(digest: string, bytes: number): string {
  return `${digest.slice(0, 32)}-${bytes}`;
}

/** The file that holds the time of an entry's last use. An entry without it has been evicted. */
export function lastUseOf(entry: string): string {
  return `${entry}/used`;
}

/** Evicts the least recently used entries until all fit in `room`. False if `entry` alone does not. */
export async function admit(shelf: Shelf, entry: string, room: number): Promise<boolean> {
  const fits = sizeOf(entry) <= room;
  if (fits) await shelf.write(lastUseOf(entry), Buffer.from(String(Date.now())));
  const others: { name: string; used: number }[] = [];
  for (const name of await shelf.entries()) {
    if (!ENTRY.test(name) || (fits && name === entry)) continue;
    const text = Buffer.alloc(16);
    others.push({ name, used: Number(text.toString('utf8', 0, await shelf.read(lastUseOf(name), text))) || 0 });
  }
  let left = fits ? room - sizeOf(entry) : room;
  for (const { name } of others.sort((a, b) => b.used - a.used)) {
    if (sizeOf(name) <= left) left -= sizeOf(name);
    else await shelf.remove(name);
  }
  return fits;
}

function sizeOf(entry: string): number {
  return Number(ENTRY.exec(entry)![1]);
}
