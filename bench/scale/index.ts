import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { processesWith } from '../../test/support/processes.js';
import { repeat, secondsOf, type Figure } from '../figures.js';
import { BenchStack } from '../stack.js';
import { atRest } from './at-rest.js';
import { SleepingEngines } from './engines.js';

const FEW = 20;
const MANY = 200;
const IDLE = Number(process.env.BENCH_IDLE_MODELS ?? 1000);
const SETTINGS = {
  // The stand-in's tokens are not the checkpoint's, and it needs no memory.
  tokenizer_check: 'warn',
  capacity: { memory: '1000GB' },
  profile: { enabled: false },
  safety: { enabled: false },
};

/** Many submissions at once, and many models at rest. It reads /proc, so it needs Linux. */
export async function* scale(): AsyncGenerator<Figure> {
  const engines = new SleepingEngines();
  const stack = await BenchStack.start(async (root, env) => {
    mkdirSync(env.SLIPWAY_HOME!, { mode: 0o700 });
    writeFileSync(join(env.SLIPWAY_HOME!, 'slipway.yaml'), JSON.stringify(SETTINGS));
    env.PATH = (await engines.install(root)) + delimiter + env.PATH;
  });
  try {
    const ids: string[] = [];
    const deployAtOnce = (repos: string[]): Promise<number> =>
      secondsOf(async () => ids.push(...(await deployAll(stack, repos))));
    const newRepos = (count: number): Promise<string[]> => repeat(count, () => stack.newRepo({}));

    const warm = await newRepos(4);
    await deployAtOnce(warm);
    const few = await deployAtOnce(await newRepos(FEW));
    yield { name: `${FEW} submissions at once, each with its own weights`, samples: [few], unit: 's' };
    const many = await deployAtOnce(await newRepos(MANY));
    yield { name: `${MANY} at once`, samples: [many], unit: 's' };
    yield { name: `  over the time of ${FEW}`, samples: [many / few], unit: '×', atMost: 12 };

    while (ids.length < IDLE) await deployAtOnce(Array<string>(Math.min(100, IDLE - ids.length)).fill(warm[0]!));
    yield* atRest(stack, ids, `${ids.length} deployed and idle`);
    const teardown = (run: number): Promise<number> =>
      secondsOf(async () => {
        const { submission } = await stack.api.signalAndWait(ids[run * 37]!, 'teardown');
        if (submission.status !== 'torndown') throw new Error(`${submission.submission_id} is ${submission.status}`);
      });
    yield { name: 'a teardown among them', samples: await repeat(5, teardown), unit: 's', atMost: 3 };
  } finally {
    await stack.stop();
    engines.close();
  }
}

/** Throws unless each was deployed by the usual course, and has one engine. */
async function deployAll({ api }: BenchStack, repos: string[]): Promise<string[]> {
  const generation_params = { max_output_tokens: 4, max_input_tokens: 256 };
  const submitted = await Promise.all(repos.map((model_repo) => api.submit({ model_repo, generation_params })));
  while ((await api.list({ status: ['pending'], limit: 1 })).length > 0) await sleep(100);

  const processes = processesWith(' slipway bench-');
  for (const { submission_id: id } of submitted) {
    const { status, status_reason, stages } = await api.get(id);
    const engines = processes.filter(({ args }) => args.includes(` slipway ${id.replaceAll('_', '-')}.`)).length;
    if (status !== 'deployed' || stages.length !== 6 || engines !== 1) {
      throw new Error(`${id} is ${status}, with ${stages.length} stages and ${engines} engines: ${status_reason}`);
    }
  }
  return submitted.map(({ submission_id }) => submission_id);
}
