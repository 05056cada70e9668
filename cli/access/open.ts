import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';

export const openCommand: CommandDefinition = {
  name: 'open',
  summary: 'Open the console in a browser, signed in',
  examples: ['', '--no-browser'],
  flags: (command) => command.option('--no-browser', 'only print the link'),
  handler: open,
};

async function open(context: Context, { browser }: { browser: boolean }): Promise<void> {
  const { host, terminal } = context;
  const client = await context.connect({ start: true });
  const url = client.url + (await client.signInPath());
  terminal.note('This link signs you in to the console, once and within two minutes:');
  terminal.result({ url }, () => url);
  if (!browser || terminal.json || !host.stdout.isTTY) return;
  const { spawn } = await import('node:child_process');
  const program = host.env.BROWSER ?? (process.platform === 'darwin' ? 'open' : 'xdg-open');
  // With no desktop there is still the link.
  spawn(program, [url], { stdio: 'ignore', detached: true, env: host.env })
    .on('error', () => undefined)
    .unref();
}
