#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { codeOf } from '../domain/support/errors.js';
import type { Host } from './support/context.js';
import { EXIT, explain } from './support/exit.js';
import { run } from './run.js';
import { printable } from './support/view/text.js';

const { stdout, stderr, env } = process;
const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
};

function crash(error: unknown): never {
  stderr.write(`error: ${printable(explain(error, env).message)}\n`);
  process.exit(EXIT.failed);
}

let interrupted: AbortController | undefined;

function catchInterrupt(): AbortSignal {
  if (!interrupted) {
    const controller = (interrupted = new AbortController());
    // Not `once`: the library that restores the cursor ends the process when it finds no other listener.
    process.on('SIGINT', () => controller.abort());
  }
  return interrupted.signal;
}

process.on('uncaughtException', crash);
stdout.on('error', (error) => (codeOf(error) === 'EPIPE' ? process.exit(EXIT.pipeClosed) : crash(error)));
stderr.on('error', () => undefined);

const host: Host = {
  get stdin() {
    return process.stdin;
  },
  stdout,
  stderr,
  env,
  cwd: process.cwd(),
  version,
  catchInterrupt,
};

const code = await run(process.argv.slice(2), host);
await Promise.all([stdout, stderr].map((stream) => new Promise((flushed) => stream.write('', flushed))));
process.exit(code);
