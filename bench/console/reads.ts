import type { Records } from '../../adapters/records/index.js';
import { repeat, secondsOf, type Figure } from '../figures.js';
import { SUBMISSIONS } from './copies.js';
import { castVote, RARE_TEXT, type Seeded } from './seed.js';
import type { Server } from './server.js';

const SAMPLES = 20;
const READ_MS = 100;

/** Each request as the console words it, from sending it to the last byte of the answer. */
export async function reads(server: Server, { id, rated }: Seeded): Promise<Figure[]> {
  const timed = (path: string): Promise<number> => timedRead(server, path);
  const list = '/api/submissions?limit=50';
  const log = `/api/submissions/${id}/log?limit=200`;
  const paths = {
    'the list': list,
    'a search, many matches': `${list}&q=mistral`,
    'a search, few matches': `${list}&q=lab-7/mistral-7`,
    'a search, no match': `${list}&q=nothing-has-this`,
    'a common status': `${list}&status=torndown`,
    'a rare status': `${list}&status=cancelled`,
    'a label that all have': `${list}&label=origin=nightly`,
    'a rare label': `${list}&label=experiment=sweep-3`,
    'a search, a status and a label': `${list}&q=nothing-has-this&status=torndown&label=origin=nightly`,
    'a deep page': `${list}&before=${SUBMISSIONS / 100}`,
    'the overview': '/api/overview',
    'a name': '/api/names?name=storyteller 7',
    'two models against each other': `/api/arena/matchups?a=${id}&b=${rated[1]}`,
    'one record': `/api/submissions/${id}`,
    'its flagged replies': `/api/submissions/${id}/replies?outcome=flagged`,
    "the log's end": log,
    'a stretch of the log, many matches': `${log}&q=progress`,
    'a stretch of the log, no match': `${log}&q=${RARE_TEXT}`,
    'the leaderboard': '/api/leaderboard',
    'the leaderboard, filtered': '/api/leaderboard?status=deployed&label=team=team-1',
    capacity: '/api/capacity',
    changes: '/api/changes',
    'who is signed in': '/api/session',
  };

  // This loads the benchmark's own HTTP client.
  await timed('/healthz');
  const figures: Figure[] = [
    { name: 'the first list of a new server', samples: [await timed(list)], unit: 'ms' },
    { name: 'the first leaderboard of a new server', samples: [await timed('/api/leaderboard')], unit: 'ms' },
  ];
  for (const [name, path] of Object.entries(paths))
    figures.push({
      name: `read: ${name}`,
      samples: await repeat(SAMPLES, () => timed(path)),
      unit: 'ms',
      atMost: READ_MS,
    });
  return figures;
}

/** A vote makes the server fit the ratings again. */
export async function readAfterVote(server: Server, records: Records, { id, rated }: Seeded): Promise<Figure[]> {
  const after = async (winner: string, loser: string): Promise<number> => {
    await castVote(records, winner, loser);
    return timedRead(server, '/api/leaderboard');
  };
  const samples = await repeat(SAMPLES, (run) => after(rated[100 + run]!, rated[200 + run]!));
  const first = await repeat(3, (run) => after(`newcomer-${run}`, id));
  return [
    { name: 'read: the leaderboard, just after a vote', samples, unit: 'ms', atMost: READ_MS },
    { name: "read: the leaderboard, just after a new model's first vote", samples: first, unit: 'ms' },
  ];
}

async function timedRead({ url, apiKey }: Server, path: string): Promise<number> {
  const seconds = await secondsOf(async () => {
    const response = await fetch(url + path, { headers: { authorization: `Bearer ${apiKey}` } });
    await response.arrayBuffer();
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  });
  return 1000 * seconds;
}
