import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ensurePeft } from '../support/peft.js';

type Request = { folder: string } & ({ texts: string[] } | { tokens: number[]; adapter?: string });

/** What oracle.py gives for each request. */
export async function askOracle<Name extends string>(
  requests: Record<Name, Request>,
  python?: string,
): Promise<Record<Name, number[]>> {
  const env = { HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_TELEMETRY: '1', OMP_NUM_THREADS: '1', USER: 'test' };
  const args = ['-I', join(import.meta.dirname, 'oracle.py'), JSON.stringify(requests)];
  const { stdout } = await promisify(execFile)(python ?? (await ensurePeft()), args, { env });
  return JSON.parse(stdout.trim().split('\n').at(-1)!);
}
