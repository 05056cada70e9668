import { wholeNumber } from '../support/arguments.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';

export const workerCommand: CommandDefinition = {
  name: 'worker',
  summary: 'Run the Temporal worker in the foreground',
  examples: ['--config /etc/slipway.yaml'],
  flags: (command) => command.option('--ready-file <file>', 'a file to write once the worker is running'),
  handler: worker,
};

export const serverCommand: CommandDefinition = {
  name: 'server',
  summary: 'Run the HTTP server in the foreground',
  examples: ['', '--port 8080'],
  flags: (command) =>
    command
      .option('--host <address>', 'the address to listen on (default: the setting server.host)')
      .option('--port <port>', 'the port to listen on (default: the setting server.port)', wholeNumber(0, 65_535)),
  handler: server,
};

async function worker({ config }: Context, { readyFile }: { readyFile?: string }): Promise<void> {
  const { runWorker } = await import('../../worker/main.js');
  await runWorker({ config, readyFile });
}

async function server({ config }: Context, { host, port }: { host?: string; port?: number }): Promise<void> {
  const { runServer } = await import('../../server/main.js');
  await runServer({ config, host, port });
}
