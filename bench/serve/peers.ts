import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { usableCores } from '../../adapters/system/cores.js';
import { freePort } from '../../adapters/system/ports.js';
import { ensurePackage } from '../../adapters/tools/index.js';
import { HUGE_PAGES } from '../../adapters/engine/llama.cpp/tuning.js';
import { plainEnv } from '../processes.js';
import { isHealthy, poll } from '../stack.js';
import { CHATS_ALONE, PROMPT_TOKENS, REPLY_TOKENS, type Server } from './chats.js';

const CONDA_LLAMA_CPP = { name: 'llama.cpp', version: '9222', specs: ['llama.cpp=9222=cpu*'] };
/** Of `shortChat`. */
const SHORT_PROMPT_TOKENS = 32;

/** conda-forge's llama-server, with the flags that Slipway 0.1.0 gives it. It is asked directly, with no gateway. */
export async function withOldEngine<Result>(file: string, work: (server: Server) => Promise<Result>): Promise<Result> {
  const program = join(await ensurePackage(CONDA_LLAMA_CPP, { onLine: console.error }), 'bin', 'llama-server');
  const port = await freePort('127.0.0.1');
  const flags = `--host 127.0.0.1 --port ${port} --parallel 4 --ctx-size 4356 --cache-ram 0 --no-webui`.split(' ');
  const engine = spawn(program, ['--model', file, ...flags], { env: plainEnv(), stdio: 'ignore' });
  const exited = once(engine, 'exit');
  try {
    await poll(() => isHealthy(port));
    return await work({ url: `http://127.0.0.1:${port}`, model: 'bench' });
  } finally {
    engine.kill('SIGKILL');
    await exited;
  }
}

/** Tokens a second, with no server, no tokenizer and no sampling. It gets huge pages, as Slipway's engine does. */
export async function llamaBench(llama_server: string, file: string): Promise<{ prompt: number; one_chat: number }> {
  const speed = async (test: string): Promise<number> => {
    const args = ['--model', file, ...`--threads ${usableCores()} --output json ${test}`.split(' ')];
    const { stdout } = await promisify(execFile)(
      join(dirname(llama_server), 'llama-bench'),
      [...args, '--load-mode', HUGE_PAGES.LLAMA_ARG_LOAD_MODE],
      { env: { ...plainEnv(), ...HUGE_PAGES } },
    );
    return (JSON.parse(stdout) as [{ avg_ts: number }])[0].avg_ts;
  };
  return {
    one_chat: await speed(
      `--n-prompt 0 --n-gen ${REPLY_TOKENS} --n-depth ${SHORT_PROMPT_TOKENS} --repetitions ${CHATS_ALONE}`,
    ),
    prompt: await speed(`--n-prompt ${PROMPT_TOKENS} --n-gen 0 --repetitions 1`),
  };
}
