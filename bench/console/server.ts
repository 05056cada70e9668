import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { CLI, plainEnv } from '../processes.js';
import { poll } from '../stack.js';
import type { Original } from './original.js';

export interface Server {
  url: string;
  apiKey: string;
}

/** Runs `use` beside `slipway server` alone. A worker would fail the copies, which have no workflows. */
export async function withServer<Result>(
  home: string,
  { apiKey, temporalAddress }: Original,
  use: (server: Server) => Promise<Result>,
): Promise<Result> {
  const env = { ...plainEnv(), SLIPWAY_HOME: home, TEMPORAL_ADDRESS: temporalAddress };
  const child = spawn(process.execPath, [CLI, 'server', '--port', '0'], { env, stdio: ['ignore', 'pipe', 'pipe'] });
  const closed = once(child, 'close');
  let said = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (said += text));
  try {
    const url = await poll(() => {
      if (child.exitCode !== null) throw new Error(`The server exited:\n${said}`);
      return /listens at (http:[/\d.:]+)/.exec(said)?.[1];
    });
    return await use({ url, apiKey });
  } finally {
    child.kill();
    await closed;
  }
}
