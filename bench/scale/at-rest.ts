import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { up } from '../../stack/index.js';
import { repeat, type Figure } from '../figures.js';
import { peakMegabytes } from '../processes.js';
import type { BenchStack } from '../stack.js';

const IDLE_SECONDS = 120;
const TICKS_A_SECOND = 100;

/** What the stack spends while nothing is asked of it. The histories of `ids` must not grow. */
export async function* atRest(stack: BenchStack, ids: string[], state: string): AsyncGenerator<Figure> {
  const { pids, temporal_address: address } = await up({ env: stack.env });
  const client = new Client({ connection: await Connection.connect({ address }) });
  const events = async (): Promise<number> =>
    (await repeat(ids.length, (at) => client.workflow.getHandle(ids[at]!).describe())).reduce(
      (sum, run) => sum + run.historyLength,
      0,
    );
  await sleep(10_000);
  const eventsBefore = await events();
  const before = Object.values(pids).map(processorSeconds);
  await sleep(IDLE_SECONDS * 1000);
  const shares = Object.entries(pids).map(
    ([role, pid], at) => [role, (100 * (processorSeconds(pid) - before[at]!)) / IDLE_SECONDS] as const,
  );

  for (const [role, share] of shares) {
    const atMost = role === 'worker' ? 5 : undefined;
    yield { name: `${state}: ${role}, of one core`, samples: [share], unit: '%', atMost };
  }
  yield { name: "  the worker's peak memory", samples: [peakMegabytes(pids.worker)], unit: 'MB', atMost: 1000 };
  yield { name: '  growth of their histories', samples: [(await events()) - eventsBefore], unit: 'events', atMost: 0 };
  await client.connection.close();
}

function processorSeconds(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ').slice(11, 13);
  return (Number(user) + Number(system)) / TICKS_A_SECOND;
}
