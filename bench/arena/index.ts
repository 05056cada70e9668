import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SlipwayClient } from '../../client/api.js';
import type { Leaderboard } from '../../domain/arena/api.js';
import { makeCheckpoint } from '../../test/support/checkpoints.js';
import type { Figure } from '../figures.js';
import { ChatClient, type Target } from '../gateway/client.js';
import { deploy, withSlipway, type Deployment } from '../gateway/slipway.js';
import { requestsASecond } from '../gateway/timing.js';
import { CLI, measure, peakMegabytes, plainEnv } from '../processes.js';
import { poll } from '../stack.js';
import { BATTLES, writeBattles } from './battles.js';
import { ensureChoix } from './install-choix.js';
import { latencies, paced } from './paced.js';
import { RATED_WITHIN_SECONDS, ratings } from './ratings.js';
import { miscounted, vote } from './votes.js';

const CHATS_A_SECOND = 100;
const QUIET_CHATS = 300;
const WARM_UP_SECONDS = 3;
/** A request that waits longer than this has met a stall. */
const STALL_MS = 250;

interface Rated {
  figures: Figure[];
  board: Leaderboard;
}

/** A million battles, and votes on top of them, on the real local stack. */
export async function* arena(): AsyncGenerator<Figure> {
  const python = await ensureChoix();
  const scratch = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
  try {
    const file = join(scratch, 'battles.csv');
    const truth = writeBattles(file);
    const { figures, board } = await withSlipway(scratch, async (deployment) => {
      const { url, api_key } = deployment.gateway;
      const api = new SlipwayClient({ url, apiKey: api_key });
      await deploy(api, await makeCheckpoint(scratch, { seed: 2 }));
      const rated = await importAndRate(deployment, api, file);
      return { ...rated, figures: [...rated.figures, ...(await voteAndKill(deployment, api))] };
    });
    yield* figures;
    yield* ratings(python, file, truth, board);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function importAndRate({ gateway, serverPid }: Deployment, api: SlipwayClient, file: string): Promise<Rated> {
  await requestsASecond(gateway, 8, WARM_UP_SECONDS);
  // `measure` syncs too, and would hold up the chats while the file is flushed.
  execFileSync('sync');
  const quiet = await chat(gateway, (sent) => sent < QUIET_CHATS);
  const before = peakMegabytes(serverPid);

  const env = { ...plainEnv(), SLIPWAY_URL: gateway.url, SLIPWAY_API_KEY: gateway.api_key };
  const [command, importing] = await whileChatting(gateway, () =>
    measure([process.execPath, CLI, 'battles', 'import', file], env),
  );
  const imported = peakMegabytes(serverPid);
  const [{ board, seconds }, rating] = await whileChatting(gateway, () => timedLeaderboard(api));
  if (board.battles !== BATTLES) throw new Error(`${board.battles} battles were rated, of ${BATTLES}`);

  const figures = [
    { name: 'slipway battles import', samples: [command.seconds], unit: 's', atMost: 30 },
    { name: "the command's peak memory", samples: [command.megabytes], unit: 'MB', atMost: 300 },
    { name: "the server's peak memory before it", samples: [before], unit: 'MB' },
    { name: "the server's peak memory, imported", samples: [imported], unit: 'MB', atMost: 300 },
    {
      name: "the server's peak memory, imported and rated",
      samples: [peakMegabytes(serverPid)],
      unit: 'MB',
      atMost: 300,
    },
    { name: 'the first leaderboard after it', samples: [seconds], unit: 's', atMost: RATED_WITHIN_SECONDS },
    ...latencies('a chat, with nothing else going on', quiet),
    ...latencies('a chat, during the import', importing, STALL_MS),
    ...latencies('a chat, during the rating', rating, STALL_MS),
  ];
  return { figures, board };
}

/** The votes are counted by a new server, so only those that reached the database are. */
async function voteAndKill({ gateway, serverPid }: Deployment, api: SlipwayClient): Promise<Figure[]> {
  const { figures, answers } = await vote(api);
  const peak = peakMegabytes(serverPid);
  process.kill(serverPid, 'SIGKILL');
  await poll(() => Number.isNaN(peakMegabytes(serverPid)));
  await poll(() =>
    fetch(`${gateway.url}/healthz`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );
  const { board, seconds } = await timedLeaderboard(api);
  return [
    ...figures,
    miscounted(answers, board),
    { name: "the server's peak memory, after the votes too", samples: [peak], unit: 'MB' },
    { name: 'the first leaderboard of a new server', samples: [seconds], unit: 's' },
  ];
}

async function timedLeaderboard(api: SlipwayClient): Promise<{ board: Leaderboard; seconds: number }> {
  const began = performance.now();
  const board = await api.leaderboard();
  return { board, seconds: (performance.now() - began) / 1000 };
}

function whileChatting<Result>(gateway: Target, work: () => Promise<Result>): Promise<[Result, number[]]> {
  let isDone = false;
  return Promise.all([work().finally(() => (isDone = true)), chat(gateway, () => !isDone)]);
}

function chat(gateway: Target, goesOn: (sent: number) => boolean): Promise<number[]> {
  const client = new ChatClient(gateway);
  return paced(CHATS_A_SECOND, goesOn, () => client.ask()).finally(() => client.close());
}
