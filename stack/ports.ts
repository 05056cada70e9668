import { randomInt } from 'node:crypto';
import { createSocket, type Socket } from 'node:dgram';
import { freePort } from '../adapters/system/ports.js';
import { messageOf, Refusal } from '../domain/support/errors.js';
import type { Ports } from './state.js';

export const LOOPBACK = '127.0.0.1';

const SETTING: Record<keyof Ports, string> = {
  server: 'server.port',
  temporal: 'temporal.port',
  temporal_ui: 'temporal.ui_port',
};

/**
 * A TCP port looks free while its process starts or restarts. Were another home to take it then, this home's worker
 * would join that home's Temporal. So a home also holds the UDP port of the same number, which the kernel gives to
 * one process at a time and takes back when it dies. Nothing is read from it.
 */
export class Reservations {
  private readonly sockets = new Map<number, Socket>();

  async take(port: number): Promise<boolean> {
    if (this.sockets.has(port)) return true;
    const socket = createSocket('udp4').unref();
    const bound = await new Promise<boolean>((resolve) => {
      socket.on('error', () => resolve(false)).bind({ port, address: LOOPBACK, exclusive: true }, () => resolve(true));
    });
    if (bound) this.sockets.set(port, socket);
    else socket.close();
    return bound;
  }

  release(): void {
    for (const socket of this.sockets.values()) socket.close();
    this.sockets.clear();
  }
}

export interface PortPreferences {
  serverHost: string;
  /** From the settings: these or an error. */
  chosen: Partial<Ports>;
  /** The defaults, or the ports of the last start: these if they are free. */
  preferred: Ports;
  /** Ports on which this home's own processes listen now. */
  held: Partial<Ports>;
}

export async function choosePorts(preferences: PortPreferences, reservations: Reservations): Promise<Ports> {
  const { serverHost, chosen, preferred, held } = preferences;
  await freePort(serverHost).catch((error: unknown) => {
    throw new Refusal(`Cannot listen on ${serverHost}: ${messageOf(error)}. Change server.host in the settings.`);
  });
  const ports: Partial<Ports> = {};
  const claim = async (name: keyof Ports, port: number): Promise<boolean> => {
    if (Object.values(ports).includes(port)) return false;
    const reserved = await reservations.take(port);
    const host = name === 'server' ? serverHost : LOOPBACK;
    const usable = held[name] === port || (reserved && (await freePort(host, port)) === port);
    if (usable) ports[name] = port;
    return usable;
  };
  const names = Object.keys(SETTING) as (keyof Ports)[];
  for (const name of names) {
    const port = chosen[name];
    if (port === undefined || (await claim(name, port))) continue;
    throw new Refusal(
      `Port ${port} is in use or not permitted. Free it, or change ${SETTING[name]} in the settings; without that setting a free port is chosen.`,
    );
  }
  for (const name of names.filter((name) => chosen[name] === undefined)) {
    let port = held[name] ?? preferred[name];
    // Below the range that systems use for outgoing connections, one of which could take the port during a restart.
    for (let tries = 0; !(await claim(name, port)); tries++) {
      if (tries === 200) throw new Refusal(`Found no free port. Set ${SETTING[name]} in the settings.`);
      port = randomInt(20_000, 32_000);
    }
  }
  return ports as Ports;
}

/** Where a client on this machine finds a server that listens on `host`. */
export function urlOf(host: string, port: number): string {
  const reachable = host === '0.0.0.0' ? LOOPBACK : host === '::' ? '::1' : host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}
