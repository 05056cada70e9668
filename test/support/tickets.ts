import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { ensurePeft } from './peft.js';

export const BASE = 'HuggingFaceTB/SmolLM2-135M-Instruct';
export const TICKETS = resolve('examples/tickets/tickets.jsonl');

/** Each is a system message, a ticket and its class. */
export const heldOut = (): { role: string; content: string }[][] =>
  readFileSync(TICKETS, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line).messages);

/** Runs a program with PEFT on one core, and returns its last line. */
export async function withPeft(...args: string[]) {
  const env = { ...process.env, HF_HUB_DISABLE_TELEMETRY: '1', OMP_NUM_THREADS: '1' };
  return (await promisify(execFile)(await ensurePeft(), args, { env })).stdout.trim().split('\n').at(-1)!;
}

export const train = (...args: string[]) => withPeft('examples/tickets/train.py', ...args);
