import { gzipSync } from 'node:zlib';
import type { Browser } from 'playwright-core';
import { repeat, secondsOf, type Figure } from '../figures.js';
import { RARE_TEXT, type Seeded } from './seed.js';
import type { Server } from './server.js';
import { ALIAS } from './team.js';
import { untilDrawn, withTab, type Sign } from './tab.js';

const SAMPLES = 5;
const ROW: Sign = ['tbody tr'];
export const LOG: Sign = ['.log time'];

/** Each page from its address, until it shows its data or its form. */
export async function pages(browser: Browser, server: Server, { id, rated }: Seeded): Promise<Figure[]> {
  const visits: Record<string, [path: string, ...Sign[]]> = {
    overview: ['/', ROW, ['.items a']],
    'overview, searched': ['/?q=lab-7/mistral-7', ROW],
    submit: ['/submit', ['form button', 'Submit']],
    'the submission with the long log': [`/submissions/${id}`, LOG, ['canvas']],
    leaderboard: ['/leaderboard', ROW, ['canvas']],
    compare: [`/compare?a=${rated[1]}&b=${rated[2]}`, ROW],
    arena: ['/arena', ['#message']],
    capacity: ['/capacity', ROW],
    aliases: ['/aliases', ROW],
    'an alias': [`/aliases/${ALIAS}`, ROW],
    'a rollout': [`/rollouts/${ALIAS}`, ROW],
    evaluations: ['/evaluations', ROW],
    usage: ['/usage', ROW],
    keys: ['/keys', ROW],
  };
  const scripts = new Set<string>();
  const visit = (path: string, ...signs: Sign[]): Promise<number> =>
    withTab(browser, server, async (page) => {
      page.on('request', (request) => request.resourceType() === 'script' && scripts.add(request.url()));
      await page.goto(path, { waitUntil: 'commit' });
      return (await untilDrawn(page, ...signs)) / 1000;
    });

  // The browser is still starting its own processes.
  const figures: Figure[] = [{ name: 'the first page of a new browser', samples: [await visit('/', ROW)], unit: 's' }];
  for (const [name, where] of Object.entries(visits))
    figures.push({
      name: `usable: ${name}`,
      samples: await repeat(SAMPLES, () => visit(...where)),
      unit: 's',
      atMost: 1,
    });
  const searches = await repeat(SAMPLES, () => searchLog(browser, server, id));
  return [
    ...figures,
    { name: 'a search of the whole log, typed to shown', samples: searches, unit: 's', atMost: 1 },
    { name: 'scripts, gzipped', samples: [await kilobytesOf(scripts)], unit: 'KB', atMost: 300 },
  ];
}

function searchLog(browser: Browser, server: Server, id: string): Promise<number> {
  return withTab(browser, server, async (page) => {
    await page.goto(`/submissions/${id}`);
    await untilDrawn(page, LOG);
    await page.getByLabel('Search the log').focus();
    return secondsOf(() => Promise.all([page.keyboard.insertText(RARE_TEXT), untilDrawn(page, ['.log', RARE_TEXT])]));
  });
}

async function kilobytesOf(scripts: Set<string>): Promise<number> {
  if (scripts.size === 0) throw new Error('No page was seen to load a script');
  let bytes = 0;
  for (const url of scripts) bytes += gzipSync(await (await fetch(url)).arrayBuffer()).length;
  return bytes / 1000;
}
