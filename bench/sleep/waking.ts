import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { freePort } from '../../adapters/system/ports.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { BASE } from '../../test/support/tickets.js';
import { repeat, secondsOf, type Figure } from '../figures.js';
import { BenchStack, isHealthy, poll } from '../stack.js';

const RUNS = 5;
export const UNMEASURED = { profile: { enabled: false }, safety: { enabled: false } };
export const ONE_TOKEN = {
  chat_history: [{ sender: 'User', message: 'Hi' }],
  generation_params: { max_output_tokens: 1 },
};

/** Two copies of SmolLM2-135M, with room for one. */
export async function* waking(): AsyncGenerator<Figure> {
  const stack = await BenchStack.with({ ...UNMEASURED, capacity: { engines: 1 } }, { realHub: true });
  const { api } = stack;
  try {
    const [first, second] = (await repeat(2, async () => {
      const { submission_id } = await api.submit({ model_repo: BASE });
      return (await api.measured(submission_id)).submission_id;
    })) as [string, string];
    const ask = (id: string): Promise<number> => secondsOf(() => api.chat(id, ONE_TOKEN));
    const beyondAwake = async (id: string): Promise<number> => (await ask(id)) - (await ask(id));

    const runs = await repeat(RUNS, async () => {
      await api.signalAndWait(second, 'sleep');
      const bare = await bareStart(stack, first);
      return { bare, withRoom: await beyondAwake(first), inPlace: await beyondAwake(second) };
    });
    yield { name: 'llama-server alone, from its start to ready', samples: runs.map(({ bare }) => bare), unit: 's' };
    for (const [name, wait] of [
      ['with room', 'withRoom'],
      ['when another must give way', 'inPlace'],
    ] as const) {
      const samples = runs.map((run) => run[wait] - run.bare);
      yield { name: `a wake takes more than that, ${name}`, samples, unit: 's', atMost: 1 };
    }
  } finally {
    await stack.stop();
  }
}

/** With the arguments that Slipway gives it. */
async function bareStart({ api, env }: BenchStack, id: string): Promise<number> {
  const { llama_server } = await ensureTools(['llama.cpp'], { env });
  const { args } = (await api.get(id)).manifest as { args: string[] };
  const port = await freePort('127.0.0.1');
  const began = performance.now();
  const filled = args.map((arg) => arg.replace('{host}', '127.0.0.1').replace('{port}', String(port)));
  const engine = spawn(llama_server, filled, { stdio: 'ignore' });
  await poll(() => isHealthy(port));
  const seconds = (performance.now() - began) / 1000;
  engine.kill('SIGKILL');
  await once(engine, 'exit');
  return seconds;
}
