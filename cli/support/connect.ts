import { createConnection } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { SlipwayClient, UnreachableError } from '../../client/api.js';
import { Refusal } from '../../domain/support/errors.js';
import { localConnection } from '../../stack/connection.js';
import type { Context } from './context.js';
import { nodeTransport } from './transport.js';

const RESTART_SECONDS = 10;

interface Connection {
  url: string;
  api_key: string;
}

export function clientFor({ url, api_key }: Connection): SlipwayClient {
  return new SlipwayClient({ url, apiKey: api_key, transport: nodeTransport });
}

/** The server that SLIPWAY_URL names, or else the local stack's. */
export async function connect(context: Context, { start = false } = {}): Promise<SlipwayClient> {
  const { config, host, terminal } = context;
  const remote = remoteConnection(host.env);
  if (remote) {
    const client = clientFor(remote);
    // A submission is retried for a minute, which is too long to wait to hear of a mistyped address.
    if (start) await client.serviceStatus();
    return client;
  }
  if (!start) return clientFor(await runningStack(context));
  const { ensureUp } = await import('../../stack/index.js');
  return clientFor(await ensureUp({ config, env: host.env, onLine: (line) => terminal.note(line) }));
}

export function remoteConnection(env: NodeJS.ProcessEnv): Connection | undefined {
  const url = env.SLIPWAY_URL?.trim();
  if (!url) return undefined;
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password) {
    throw new Refusal('SLIPWAY_URL must be an http:// or https:// address, such as http://127.0.0.1:7480.');
  }
  const key = env.SLIPWAY_API_KEY?.trim();
  if (!key) throw new Refusal("SLIPWAY_URL is set, so set SLIPWAY_API_KEY to that server's key.");
  if (!/^[!-~]+$/.test(key)) throw new Refusal('SLIPWAY_API_KEY has characters that no key has. Copy it again.');
  return { url, api_key: key };
}

/** The stack restarts a server that dies, so one that does not answer gets a few seconds to come back. */
async function runningStack({ host, slipway }: Context): Promise<Connection> {
  const giveUpAt = Date.now() + RESTART_SECONDS * 1000;
  for (;;) {
    const local = localConnection(host.env);
    if (!local) throw new UnreachableError(`Slipway is not running. Start it with \`${slipway} up\`.`);
    if (await isListening(new URL(local.url))) return local;
    if (Date.now() > giveUpAt) {
      throw new UnreachableError(
        `The server at ${local.url} does not answer. Run \`${slipway} up\`, or \`${slipway} doctor\` to see why.`,
      );
    }
    await sleep(100);
  }
}

function isListening({ hostname, port }: URL): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = createConnection({ host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || 80) });
    const answer = (listening: boolean): void => {
      socket.destroy();
      resolve(listening);
    };
    socket.setTimeout(1000, () => answer(false));
    socket.once('connect', () => answer(true)).once('error', () => answer(false));
  });
}
