// Every user of a machine shares its loopback. So this takes vLLM's port, and runs vLLM on a socket in a private folder.
// Usage: VLLM serve … --host HOST --port PORT …
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createKeyProxy } from '../key-proxy.js';

const [program = '', ...args] = process.argv.slice(2);
const flag = (name: string): string => args[args.indexOf(name) + 1]!;

// Not in the home, whose path may be longer than a socket's can be.
const folder = mkdtempSync(join(tmpdir(), 'slipway-vllm-'));
const removeFolder = (): void => rmSync(folder, { recursive: true, force: true });
// Also at SIGTERM, since vLLM may take so long to stop that SIGKILL follows.
process.on('exit', removeFolder).on('SIGTERM', removeFolder);
const engine = { socketPath: join(folder, 'socket') };
const proxy = createKeyProxy({ key: process.env.VLLM_API_KEY ?? '', health_path: '/health', engine });
await once(proxy.listen(Number(flag('--port')), flag('--host')), 'listening');

const vllm = spawn(program, [...args, '--uds', engine.socketPath], { stdio: 'inherit' });
process.on('SIGTERM', () => vllm.kill());
vllm.on('exit', (code, signal) => process.exit(code ?? 128 + constants.signals[signal!]));
