// Temporal's dev server cannot ask who is calling, on any of its seven ports. So it runs in a network namespace of its
// own, where nobody can reach them, and a relay admits this user's connections to two.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, readlinkSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onPath } from '../../adapters/tools/locate.js';
import { messageOf } from '../../domain/support/errors.js';
import { LOOPBACK } from '../ports.js';
import type { Enclosure, StackPlan } from '../state.js';
import { openSocketTables, userOfPeer } from './peers.js';

const TRIAL_MS = 60_000;

/** `command` in a new namespace, under the same pid. */
export function enclosed({ unshare, asUser }: Enclosure, dist: string, command: string[]): string[] {
  const script = '"$1" "$2" && shift 2 && exec "$@"';
  return [
    unshare,
    ...(asUser ? ['--user', '--map-root-user'] : []),
    '--net',
    '/bin/sh',
    '-c',
    script,
    'slipway-enclosure',
    process.execPath,
    join(dist, 'stack/enclosure/loopback.js'),
    ...command,
  ];
}

/** `command` in the namespace of `pid`, under the same pid. */
export function beside({ nsenter, asUser }: Enclosure, pid: number, command: string[]): string[] {
  return [
    nsenter,
    '--target',
    String(pid),
    ...(asUser ? ['--user', '--preserve-credentials'] : []),
    '--net',
    ...command,
  ];
}

export function isEnclosed(pid: number): boolean {
  try {
    return readlinkSync(`/proc/${pid}/ns/net`) !== readlinkSync('/proc/self/ns/net');
  } catch {
    return false;
  }
}

export async function listenOn(port: number): Promise<Server> {
  const server = createServer().listen(port, LOOPBACK);
  await once(server, 'listening');
  return server;
}

/** Tries each step, since a kernel, a container or a security module may forbid any one of them. */
export async function findEnclosure(
  dist: string,
  env: NodeJS.ProcessEnv,
): Promise<Pick<StackPlan, 'enclosure' | 'exposed'>> {
  if (process.platform !== 'linux') return { exposed: 'this system has no network namespaces' };
  const PATH = [env.PATH, '/usr/bin', '/bin'].join(delimiter);
  const [unshare, nsenter] = ['unshare', 'nsenter'].map((name) => onPath(name, { PATH })[0]);
  if (!unshare || !nsenter) return { exposed: 'unshare or nsenter is missing. Install util-linux' };
  if (!(await knowsPeers().catch(() => false))) return { exposed: '/proc/net/tcp does not say who owns a socket' };

  let fault = '';
  // In a user namespace root would lose its right to other users' files.
  for (const asUser of process.geteuid!() === 0 ? [false, true] : [true]) {
    const enclosure = { unshare, nsenter, asUser };
    try {
      await tryOut(enclosure, dist);
      return { enclosure };
    } catch (error) {
      fault = messageOf(error);
    }
  }
  return { exposed: `it cannot have a network namespace (${fault}). Have unprivileged user namespaces allowed` };
}

export function exposureWarning(reason: string): string {
  return `Any user of this machine can reach Temporal and its UI, and so end runs, because ${reason}.`;
}

async function knowsPeers(): Promise<boolean> {
  const tables = openSocketTables();
  const server = await listenOn(0);
  const client = connect((server.address() as AddressInfo).port, LOOPBACK).on('error', () => {});
  try {
    const [socket] = (await once(server, 'connection', { signal: AbortSignal.timeout(TRIAL_MS) })) as [Socket];
    const user = userOfPeer(socket, tables);
    socket.destroy();
    return user === process.geteuid!();
  } finally {
    client.destroy();
    server.close();
    tables.forEach((table) => closeSync(table));
  }
}

async function tryOut(enclosure: Enclosure, dist: string): Promise<void> {
  const run = ([program, ...args]: string[]) => spawn(program!, args, { env: {}, timeout: TRIAL_MS });
  const holder = run(enclosed(enclosure, dist, ['/bin/sh', '-c', 'echo; read -r _ || true']));
  try {
    await Promise.race([once(holder.stdout, 'data'), success(holder)]);
    await success(run(beside(enclosure, holder.pid!, ['/bin/sh', '-c', ':'])));
  } finally {
    holder.stdin.destroy();
  }
}

async function success(child: ChildProcess): Promise<void> {
  const [said] = await Promise.all([text(child.stderr!), once(child, 'exit')]);
  if (child.exitCode !== 0) throw new Error(said.trim().split('\n')[0] || `${child.spawnfile} failed`);
}
