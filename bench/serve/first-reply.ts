import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { repeat, secondsOf, type Figure } from '../figures.js';
import { writeLlama } from '../models.js';
import { withOllama } from '../ollama.js';
import { BenchStack } from '../stack.js';

const ROUNDS = 2;
const QUESTION = 'What is a lighthouse for?';
/** Random weights never end a reply. */
const REPLY_TOKENS = 64;

/** From a checkpoint's folder to a reply, by each one's commands, with its server already up and nothing cached. */
export async function* firstReply(scratch: string): AsyncGenerator<Figure> {
  const folder = await writeLlama(scratch, '1.1B');
  const rounds = await repeat(ROUNDS, async () => ({
    preview: await withSlipway(folder, ['--wait', 'none'], ['--preview']),
    deployed: await withSlipway(folder, [], []),
    ollama: await withOllama(scratch, async ({ create, run }) => {
      const made = await create([`FROM "${folder}"`, `PARAMETER num_predict ${REPLY_TOKENS}`], '-q', 'q8_0');
      return made.seconds + (await run(QUESTION)).seconds;
    }),
  }));
  yield { name: '1.1B: ollama create and ollama run', samples: rounds.map(({ ollama }) => ollama), unit: 's' };
  for (const [way, name] of [
    ['preview', 'submit --wait none, and chat --preview'],
    ['deployed', 'submit, which waits for the check, and chat'],
  ] as const) {
    const runs = rounds.map((round) => round[way]);
    yield { name: `1.1B: ${name}`, samples: runs.map(({ seconds }) => seconds), unit: 's' };
    for (const stage of Object.keys(runs[0]!.stages)) {
      yield { name: `  ${stage}`, samples: runs.map(({ stages }) => stages[stage]!), unit: 's' };
    }
    const samples = rounds.map((round) => round.ollama / round[way].seconds);
    yield { name: '  as fast as Ollama', samples, unit: 'times', atLeast: 3 };
  }
}

async function withSlipway(
  folder: string,
  submitFlags: string[],
  chatFlags: string[],
): Promise<{ seconds: number; stages: Record<string, number> }> {
  const stack = await BenchStack.start();
  try {
    const file = join(stack.root, 'submission.json');
    writeFileSync(file, JSON.stringify({ model_repo: folder, generation_params: { max_output_tokens: REPLY_TOKENS } }));
    const seconds = await secondsOf(async () => {
      await stack.cli('submit', '-f', file, ...submitFlags);
      await stack.cli('chat', (await stack.api.list())[0]!.submission_id, QUESTION, ...chatFlags);
    });
    const ended = (await stack.api.list())[0]!.stages.flatMap(({ name, seconds }) =>
      seconds ? [[name, seconds] as const] : [],
    );
    return { seconds, stages: Object.fromEntries(ended.filter(([name]) => name !== 'template')) };
  } finally {
    await stack.stop();
  }
}
