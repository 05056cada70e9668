#!/usr/bin/env node
import { Command } from 'commander';
import { messageOf, Refusal } from '../domain/errors.js';

const program = new Command('slipway').option('--config <file>', 'settings file');

program
  .command('worker')
  .option('--ready-file <file>', 'written once the worker is polling')
  .action(async (_options, command: Command) => {
    const { runWorker } = await import('../worker/main.js');
    await runWorker(command.optsWithGlobals<{ config?: string; readyFile?: string }>());
  });

program
  .command('server')
  .option('--host <address>', 'address to listen on')
  .option('--port <number>', 'port to listen on', Number)
  .action(async (_options, command: Command) => {
    const { runServer } = await import('../server/main.js');
    await runServer(command.optsWithGlobals<{ config?: string; host?: string; port?: number }>());
  });

try {
  await program.parseAsync();
  process.exit(0);
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exit(error instanceof Refusal ? 2 : 1);
}
