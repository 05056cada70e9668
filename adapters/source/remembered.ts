import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Inspection } from '../../domain/checkpoint/inspection.js';
import { digestOf } from './reading.js';

/**
 * What `inspect` gave for this key before, else what it gives now. Refusals are not remembered, and nor is an adapter,
 * since its base may move on or be closed to the next who asks.
 */
export async function remembered(
  cacheDir: string,
  key: unknown[],
  inspect: () => Promise<Inspection>,
): Promise<Inspection> {
  const entry = join(cacheDir, `inspection-${digestOf(key)}.json`);
  // Another build of Slipway may find other facts, or refuse, and still write the same bytes.
  const build = (await stat(new URL(import.meta.url))).ctimeMs;
  const known = await readFile(entry, 'utf8')
    .then((text) => JSON.parse(text) as { build: number; inspection: Inspection })
    .catch(() => undefined);
  if (known?.build === build) return known.inspection;

  const inspection = await inspect();
  // Without the cache, inspecting is only slower.
  if (!inspection.source.base) await keep(entry, JSON.stringify({ build, inspection })).catch(() => undefined);
  return inspection;
}

async function keep(entry: string, text: string): Promise<void> {
  const draft = `${entry}.${randomUUID()}`;
  await mkdir(dirname(entry), { recursive: true });
  await writeFile(draft, text);
  await rename(draft, entry);
}
