import { setTimeout as sleep } from 'node:timers/promises';
import { Outage } from '../domain/support/errors.js';
import { lastLines, logPath } from './logs.js';
import { readPlan, readProcess, ROLES, runningProcess, supervisedOf } from './state.js';
import type { ProcessName, Role, Supervised } from './state.js';

const MAX_FAILURES = 3;
const TIMEOUT_SECONDS = 90;

export const TITLES = {
  temporal: 'Temporal',
  relay: "Temporal's relay",
  worker: 'The worker',
  server: 'The server',
  supervisor: 'The supervisor',
};

export type Pids = Record<Role | 'supervisor', number>;

/** The pids, if the supervisor is running and has seen each role become ready. */
function pidsIfReady(home: string): Pids | undefined {
  const [temporal, worker, server] = ROLES.map((role) => runningProcess(home, role));
  const supervisor = runningProcess(home, 'supervisor');
  if (!temporal?.ready || !worker?.ready || !server?.ready || !supervisor || unready(home)) return undefined;
  return { temporal: temporal.pid, worker: worker.pid, server: server.pid, supervisor: supervisor.pid };
}

function unready(home: string): Supervised | undefined {
  return supervisedOf(readPlan(home)).find((role) => !runningProcess(home, role)?.ready);
}

export function failingRole(home: string): Supervised | undefined {
  return supervisedOf(readPlan(home)).find((role) => (readProcess(home, role)?.failures ?? 0) >= MAX_FAILURES);
}

/** Throws, with its last lines, once a process has failed to start several times or takes too long. */
export async function untilReady(home: string): Promise<Pids> {
  for (const deadline = performance.now() + TIMEOUT_SECONDS * 1000; ; await sleep(25)) {
    const pids = pidsIfReady(home);
    if (pids) return pids;
    const failing = failingRole(home);
    if (failing) throw startFailure(home, failing, 'could not start');
    if (performance.now() > deadline) {
      const late = runningProcess(home, 'supervisor') && unready(home);
      throw startFailure(home, late ?? 'supervisor', `was not ready after ${TIMEOUT_SECONDS} s`);
    }
  }
}

function startFailure(home: string, name: Exclude<ProcessName, 'keeper'>, what: string): Outage {
  const lines = lastLines(home, name).map((line) => `  ${line}`);
  const said = lines.length > 0 ? ['Its last lines:', ...lines].join('\n') : 'It printed nothing.';
  return new Outage(`${TITLES[name]} ${what}. ${said}\nSee ${logPath(home, name)}, or run "slipway doctor".`);
}
