import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { openRecords, type Records } from '../../adapters/records/index.js';
import { launchChromium } from '../../test/console/chromium.js';
import type { Figure } from '../figures.js';
import { changes } from './changes.js';
import { runOriginal } from './original.js';
import { pages } from './pages.js';
import { readAfterVote, reads } from './reads.js';
import { seed, type Seeded } from './seed.js';
import { withServer, type Server } from './server.js';

/** The console in Chromium, and the real server behind it, with 10,000 submissions and a log of 100,000 lines. */
export async function* webConsole(): AsyncGenerator<Figure> {
  const scratch = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
  const home = join(scratch, 'home');
  const file = join(scratch, 'home', 'slipway.db');
  let records: Records | undefined;
  try {
    const original = await runOriginal(home);
    records = await openRecords(file);
    const seeded = await seed(records, file, original.id);
    // What the seeding left unwritten must not be charged to the reads.
    execFileSync('sync');
    yield* await withServer(home, original, (server) => measure(server, records!, seeded));
  } finally {
    await records?.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function measure(server: Server, records: Records, seeded: Seeded): Promise<Figure[]> {
  const figures = await reads(server, seeded);
  const browser = await launchChromium();
  try {
    figures.push(...(await pages(browser, server, seeded)), ...(await changes(browser, server, records, seeded)));
  } finally {
    await browser.close();
  }
  figures.push(...(await readAfterVote(server, records, seeded)));
  return [
    ...figures,
    { name: 'the load average, over the last five minutes', samples: [loadavg()[1]!], unit: 'tasks' },
  ];
}
