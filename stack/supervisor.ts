// The program that keeps a home's Temporal, worker and server running. It may itself be killed at any moment:
// all it knows is in the home, and the next one adopts the processes that it finds there.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { homeOf } from '../adapters/settings/home.js';
import { isAlive, startTimeOf } from '../adapters/system/processes.js';
import { withLock } from '../adapters/system/lock.js';
import { messageOf } from '../domain/support/errors.js';
import { startKeeper, supervisionLock } from './keeper.js';
import { rotateIfLarge } from './logs.js';
import { Reservations } from './ports.js';
import { launch } from './processes.js';
import { fillReserve } from './reserve.js';
import { ROLE_DEFINITIONS } from './roles.js';
import { readPlan, readProcess, runningProcess, statePath, supervisedOf, writeState } from './state.js';
import type { StackPlan, ProcessRecord, Supervised } from './state.js';
import { killStrays } from './strays.js';

const WATCH_MS = process.platform === 'linux' ? 200 : 1000; // Elsewhere each look runs `ps`.
const STARTING_MS = 50;
const MAX_BACKOFF_MS = 10_000;

const home = homeOf();

function log(text: string): void {
  console.error(`${new Date().toISOString()} ${text}`);
}

async function keepRunning(role: Supervised, plan: StackPlan): Promise<never> {
  let record = readProcess(home, role);
  for (;;) {
    try {
      if (!record || !isAlive(record)) record = await start(role, plan, record);
      else if (!record.ready && (await isReady(role, plan, record))) {
        record = { ...record, ready: true, failures: 0 };
        writeState(home, role, record);
        log(`${role} is ready, as process ${record.pid}`);
      }
      await sleep(record?.ready ? WATCH_MS : STARTING_MS);
    } catch (error) {
      log(`cannot look after ${role}: ${messageOf(error)}`);
      await sleep(1000);
    }
  }
}

/** One that was working comes back at once. One that cannot start is tried ever more slowly. */
async function start(
  role: Supervised,
  plan: StackPlan,
  dead: ProcessRecord | undefined,
): Promise<ProcessRecord | undefined> {
  const failures = !dead || dead.ready ? 0 : (dead.failures ?? 0) + 1;
  if (dead) log(`${role} (process ${dead.pid}) ended${dead.ready ? '' : ' before it was ready'}; starting it again`);
  if (failures > 0) await sleep(Math.min(100 * 2 ** failures, MAX_BACKOFF_MS));
  if (!readPlan(home)) return dead;
  return launch(home, role, { ...(await ROLE_DEFINITIONS[role].prepare(home, plan)), failures });
}

async function isReady(role: Supervised, plan: StackPlan, { pid }: ProcessRecord): Promise<boolean> {
  try {
    return await ROLE_DEFINITIONS[role].isReady(home, plan, pid);
  } catch {
    return false;
  }
}

/** Returns when this supervisor is no longer wanted. */
async function maintain(plan: StackPlan, keeper: ProcessRecord | undefined): Promise<void> {
  const reservations = new Reservations();
  for (; readPlan(home); await sleep(WATCH_MS)) {
    fillReserve(home);
    if (!keeper || !isAlive(keeper)) {
      // A keeper can only wait for a child of its own, so a new one brings a new supervisor.
      await startKeeper(home, plan.dist, process.env);
      return log('handing over to a new keeper');
    }
    for (const port of Object.values({ ...plan.ports })) await reservations.take(port);
    for (const name of [...supervisedOf(plan), 'supervisor'] as const) rotateIfLarge(home, name);
  }
  // The home was deleted: `down` would have ended this process before it took the plan away.
  await killStrays(home);
}

async function supervise(): Promise<void> {
  const plan = readPlan(home);
  const keeper = runningProcess(home, 'keeper');
  if (!plan) return void (await killStrays(home));
  if (keeper && keeper.pid !== process.ppid) return;
  writeState(home, 'supervisor', { pid: process.pid, started: startTimeOf(process.pid) ?? '' });
  await Promise.race([maintain(plan, keeper), ...supervisedOf(plan).map((role) => keepRunning(role, plan))]);
  // Still under the lock, so that nothing is started after the next supervisor has begun.
  process.exit(0);
}

// A full disk loses log lines, and must not end the supervisor.
process.stderr.on('error', () => {});
// The home may have gone while no supervisor ran, and taking the lock would make it again.
if (existsSync(statePath(home))) await withLock(supervisionLock(home), supervise);
else await killStrays(home);
