import { fileURLToPath } from 'node:url';
import { ensureTools } from '../../adapters/tools/index.js';
import { ensurePeft } from '../../test/support/peft.js';
import { withOllama } from '../ollama.js';
import { measure, peakMegabytes, plainEnv, type Cost } from '../processes.js';

const MERGE = fileURLToPath(new URL('../../../bench/convert/merge.py', import.meta.url));
const PYTHON_ENV = { ...plainEnv(), HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_TELEMETRY: '1' };

export async function convertWithPython(folder: string, file: string): Promise<Cost> {
  const { python, convert_script } = await ensureTools(['python-converter'], { onLine: console.error });
  return measure([python, '-I', convert_script, folder, '--outtype', 'q8_0', '--outfile', file], PYTHON_ENV);
}

/** Writes the merged checkpoint to `folder`. */
export async function mergeWithPeft(base: string, adapter: string, folder: string): Promise<Cost> {
  return measure([await ensurePeft(), '-I', MERGE, base, adapter, folder], PYTHON_ENV);
}

/** Times `ollama create` against a server that is already up, and has never seen the model. The memory is the server's. */
export function convertWithOllama(folder: string, scratch: string, quantization = 'q8_0'): Promise<Cost> {
  return withOllama(scratch, async ({ create, pid }) => {
    const { seconds } = await create([`FROM "${folder}"`], '-q', quantization);
    return { seconds, megabytes: peakMegabytes(pid) };
  });
}
