import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export interface Probe {
  text: string;
  /** Whether to add the tokens that go round a whole input. */
  special: boolean;
}

export interface ReferenceRequest {
  /** The text of tokenizer.json and of tokenizer_config.json. */
  tokenizer: string;
  config: string;
  probes: Probe[];
}

export type ReferenceResult = { ids: number[][] } | { error: string };

const PROGRAM = fileURLToPath(new URL('reference-tokenizer-main.js', import.meta.url));

/**
 * What the checkpoint's own tokenizer makes of each probe. It runs in a process of its own, because a large
 * vocabulary takes seconds and hundreds of megabytes, and its patterns are a stranger's.
 */
export async function tokenizeAsCheckpoint(request: ReferenceRequest, signal: AbortSignal): Promise<ReferenceResult> {
  const run = promisify(execFile)(process.execPath, [PROGRAM], { signal, env: {}, killSignal: 'SIGKILL' });
  run.child.stdin?.on('error', () => undefined).end(JSON.stringify(request));
  return JSON.parse((await run).stdout) as ReferenceResult;
}
