import { mkdirSync, readdirSync, rmSync, watch } from 'node:fs';
import type { Server } from 'node:http';
import { join } from 'node:path';
import { signalIfPresent } from '../../adapters/system/processes.js';
import { createStandIn, quoted, writeShim } from '../stand-in-engine.js';

/** A thousand engines on a small machine: each is a real process that only sleeps, and this process answers on its port. */
export class SleepingEngines {
  private readonly servers = new Map<number, Server>();
  private stopWatching = (): void => {};

  /** Returns a folder for PATH. */
  install(root: string): Promise<string> {
    const started = join(root, 'started');
    mkdirSync(started);
    const watcher = watch(started, () => {
      for (const name of readdirSync(started)) {
        rmSync(join(started, name));
        this.answerFor(...(name.split('.').map(Number) as [number, number]));
      }
    });
    this.stopWatching = () => watcher.close();
    return writeShim(
      root,
      `while [ "$1" != --port ]; do shift; done\n: > ${quoted(started)}/"$2.$$"\nexec sleep 86400`,
    );
  }

  close(): void {
    this.stopWatching();
    for (const server of this.servers.values()) server.close().closeAllConnections();
  }

  private answerFor(port: number, pid: number): void {
    const server = createStandIn().listen(port, '127.0.0.1', () => this.servers.set(port, server));
    // As a real engine does when its port was taken meanwhile.
    server.on('error', () => signalIfPresent(pid, 'SIGKILL'));
  }
}
