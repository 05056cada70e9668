import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ensureCompressor } from '../../../adapters/tools/index.js';

interface Request {
  original: string;
  /** Folders by name. */
  artifacts: Record<string, string>;
  classifier: boolean;
  texts: string[];
}

export type Closeness = Record<'error' | 'kl_divergence' | 'same_top_token' | 'rows', number>;

/** How far transformers finds each artifact from its original. */
export async function closenessOf(requests: Request[]): Promise<Record<string, Closeness>[]> {
  const env = { HF_HUB_OFFLINE: '1', TQDM_DISABLE: '1', OMP_NUM_THREADS: '1', USER: 'test' };
  const script = join(import.meta.dirname, 'closeness.py');
  const run = promisify(execFile)(await ensureCompressor(), ['-I', script], { env, maxBuffer: 2 ** 26 });
  run.child.stdin!.end(JSON.stringify(requests));
  const answers = JSON.parse((await run).stdout.trim().split('\n').at(-1)!);
  for (const answer of answers) console.table(answer);
  return answers;
}
