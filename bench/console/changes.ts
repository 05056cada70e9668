import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser } from 'playwright-core';
import type { Records } from '../../adapters/records/index.js';
import { repeat, secondsOf, type Figure } from '../figures.js';
import { scatter } from './copies.js';
import { LOG } from './pages.js';
import { BATTLES, castVote, logLine, type Seeded } from './seed.js';
import type { Server } from './server.js';
import { untilDrawn, withTab, type Sign } from './tab.js';

const SAMPLES = 10;

/** From the start of a write, made by another process as a worker's is, until an open page has drawn it. */
export async function changes(browser: Browser, server: Server, records: Records, seeded: Seeded): Promise<Figure[]> {
  const { id, rated, pending } = seeded;
  const watch = (name: string, path: string, ready: Sign, change: (run: number) => Promise<Sign>): Promise<Figure> =>
    withTab(browser, server, async (page) => {
      await page.goto(path);
      await untilDrawn(page, ready);
      const samples = await repeat(SAMPLES, async (run) => {
        // So that the writes fall all over the console's round of polling.
        await sleep(600 * scatter(run));
        return secondsOf(async () => untilDrawn(page, await change(run)));
      });
      return { name: `a change shows: ${name}`, samples, unit: 's', atMost: 1 };
    });

  const fail = async (run: number): Promise<Sign> => {
    const submission_id = pending.at(-1 - run)!;
    await records.holds.release({ kind: 'slot', name: submission_id, holder: submission_id, lease: '' });
    await records.phases.transition({ submission_id, phase: 0, to: 'failed', reason: 'Timed', actor: 'bench' });
    return [`tbody tr:nth-child(${run + 1}) .badge.failed`];
  };
  const log = async (run: number): Promise<Sign> => {
    await records.events.append(id, [logLine(`news:${run}`, `news ${run}`)]);
    return ['.log', `news ${run}`];
  };
  const vote = async (run: number): Promise<Sign> => {
    await castVote(records, id, rated[1 + run]!);
    return ['main', `${(BATTLES + run + 1).toLocaleString('en')} battles`];
  };
  return [
    await watch('a status, in the list', '/', ['tbody tr'], fail),
    await watch('a line, in the long log', `/submissions/${id}`, LOG, log),
    await watch('a vote, on the leaderboard', '/leaderboard', ['tbody tr'], vote),
  ];
}
