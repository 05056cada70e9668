import { ensureTools } from '../../adapters/tools/index.js';
import { withOllama } from '../ollama.js';
import { measure, peakMegabytes, plainEnv, type Cost } from '../processes.js';

export async function convertWithPython(folder: string, file: string): Promise<Cost> {
  const { python, convert_script } = await ensureTools(['python-converter'], { onLine: console.error });
  const env = { ...plainEnv(), HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_TELEMETRY: '1' };
  return measure([python, '-I', convert_script, folder, '--outtype', 'q8_0', '--outfile', file], env);
}

/** Times `ollama create` against a server that is already up, and has never seen the model. The memory is the server's. */
export function convertWithOllama(folder: string, scratch: string, quantization = 'q8_0'): Promise<Cost> {
  return withOllama(scratch, async ({ create, pid }) => {
    const { seconds } = await create([`FROM "${folder}"`], '-q', quantization);
    return { seconds, megabytes: peakMegabytes(pid) };
  });
}
