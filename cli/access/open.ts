import { spawn } from 'node:child_process';
import type { Context } from '../support/context.js';

export async function open(context: Context, { browser }: { browser: boolean }): Promise<void> {
  const { host, terminal } = context;
  const client = await context.connect({ start: true });
  const url = client.url + (await client.signInPath());
  terminal.note('This link signs you in to the console, once and within two minutes:');
  terminal.result({ url }, () => url);
  if (!browser || terminal.json || !host.stdout.isTTY) return;
  const program = host.env.BROWSER ?? (process.platform === 'darwin' ? 'open' : 'xdg-open');
  // With no desktop there is still the link.
  spawn(program, [url], { stdio: 'ignore', detached: true, env: host.env })
    .on('error', () => undefined)
    .unref();
}
