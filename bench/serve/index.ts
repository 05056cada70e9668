import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { ensureTools } from '../../adapters/tools/index.js';
import { MODEL_FILES } from '../../domain/artifact/manifest.js';
import { repeat, secondsOf, type Figure } from '../figures.js';
import { withOllama } from '../ollama.js';
import { BenchStack, poll } from '../stack.js';
import { ask, shortChat, speedsOf, wordsOfLongPrompt, type Server, type Speeds } from './chats.js';
import { firstReply } from './first-reply.js';
import { llamaBench, withOldEngine } from './peers.js';

const ROUNDS = 2;
const CHATS_BESIDE = 3;
const CASES = ['360M q8_0', '360M q4_k_m', '1.7B q8_0', '1.7B q4_k_m'];
const QUIET_SECONDS = 5;

const FIGURES: [key: keyof Speeds, name: string, unit: string][] = [
  ['first_token', 'first token of a 512-token prompt', 's'],
  ['one_chat', 'one chat', 'tokens/s'],
  ['eight_chats', 'eight chats', 'tokens/s'],
  ['second_turn', 'first token of the second turn', 's'],
  ['long_chat', 'the rest of the second turn', 'tokens/s'],
];

/** Real models through the gateway, beside Ollama, the old engine and llama-bench. It needs the Hub. */
export async function* serve(): AsyncGenerator<Figure> {
  const scratch = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
  const isWanted = (name: string): boolean => new RegExp(process.env.BENCH_ONLY ?? '').test(name);
  try {
    if (isWanted('install')) yield* install(scratch);
    for (const name of CASES.filter(isWanted)) yield* withModel(name, (stack, ours) => sideBySide(name, stack, ours));
    if (isWanted('give way')) yield* withModel(CASES[0]!, besideMeasurements);
    if (isWanted('first reply')) yield* firstReply(scratch);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function* install(scratch: string): AsyncGenerator<Figure> {
  const env = { ...process.env, SLIPWAY_CACHE: join(scratch, 'cache') };
  const seconds = await secondsOf(() => ensureTools(['llama.cpp'], { env }));
  const bin = dirname((await ensureTools(['llama.cpp'], { env })).llama_server);
  const bytes = readdirSync(bin).reduce((sum, file) => sum + statSync(join(bin, file)).size, 0);
  yield { name: 'installing llama.cpp', samples: [seconds], unit: 's', atMost: 180 };
  yield { name: 'llama.cpp on disk', samples: [bytes / 1e6], unit: 'MB', atMost: 200 };
}

/** The engine has its default settings. Only the work in the background is left out, and the check cut short. */
async function* withModel(
  name: string,
  work: (stack: BenchStack, ours: Server) => AsyncGenerator<Figure>,
): AsyncGenerator<Figure> {
  const [size, quantization] = name.split(' ');
  const stack = await BenchStack.start((root, env) => {
    Object.assign(env, process.env, { SLIPWAY_HOME: env.SLIPWAY_HOME, HF_ENDPOINT: process.env.HF_ENDPOINT });
    const off = { enabled: false };
    const settings = {
      latency_check: { rule: 'best_round', requests: 1 },
      profile: off,
      safety: off,
      give_way: { quiet: QUIET_SECONDS },
    };
    mkdirSync(join(root, 'home'));
    writeFileSync(join(root, 'home', 'slipway.yaml'), JSON.stringify(settings));
  });
  try {
    const { submission_id } = await stack.api.submit({
      model_repo: `HuggingFaceTB/SmolLM2-${size}-Instruct`,
      quantization: quantization as 'q8_0' | 'q4_k_m',
    });
    const { status, status_reason } = await stack.api.settled(submission_id);
    if (status !== 'deployed') throw new Error(`${name} is ${status}: ${status_reason}`);
    yield* work(stack, { url: stack.info.url, key: stack.info.api_key, model: submission_id });
  } finally {
    await stack.stop();
  }
}

async function* sideBySide(name: string, stack: BenchStack, ours: Server): AsyncGenerator<Figure> {
  const { llama_server } = await ensureTools(['llama.cpp']);
  const file = join(fileURLToPath((await stack.api.get(ours.model)).artifact_uri!), MODEL_FILES.gguf);
  const words = await wordsOfLongPrompt(ours);
  const rounds = await withOllama(stack.root, async ({ url, create }) => {
    await create([`FROM "${file}"`]);
    return withOldEngine(file, (old) =>
      repeat(ROUNDS, async (round) => ({
        ollama: await speedsOf({ url, model: 'bench' }, words),
        ours: await speedsOf(ours, words),
        bare: await llamaBench(llama_server, file),
        // It takes longer than all the others together.
        old: round === 0 ? await speedsOf(old, words) : undefined,
      })),
    );
  });

  const hasAmx = process.platform === 'linux' && /\bamx_int8\b/.test(readFileSync('/proc/cpuinfo', 'utf8'));
  const peers = [
    [
      'ollama',
      'Ollama',
      { first_token: hasAmx ? 1.5 : 1, one_chat: 1, eight_chats: 1.5, second_turn: 1, long_chat: 1 },
    ],
    ['old', 'the old engine', { first_token: 1.5, one_chat: 2 }],
  ] as [peer: 'ollama' | 'old', name: string, targets: Partial<Speeds>][];
  for (const [key, figure, unit] of FIGURES) {
    yield {
      name: `${name}: ${figure}`,
      samples: rounds.map(({ ours }) => ours[key]),
      unit,
      moreIsBetter: unit !== 's',
    };
    for (const [peer, peerName, targets] of peers) {
      const ratios = rounds.flatMap(({ ours, [peer]: theirs }) =>
        theirs ? (ours[key] / theirs[key]) ** (unit === 's' ? -1 : 1) : [],
      );
      yield {
        name: `  as fast as ${peerName}`,
        samples: ratios,
        unit: 'times',
        atLeast: targets[key],
        moreIsBetter: true,
      };
    }
    const bareKey = key === 'first_token' ? 'prompt' : key;
    if (bareKey !== 'prompt' && bareKey !== 'one_chat') continue;
    const samples = rounds.map(({ ours, bare }) => ours[bareKey] / bare[bareKey]);
    yield { name: '  as fast as llama-bench', samples, unit: 'times', atLeast: 0.9 };
  }
}

/** What a person who begins to chat feels of a profile or a scoring that is at work. */
async function* besideMeasurements({ api }: BenchStack, ours: Server): AsyncGenerator<Figure> {
  await ask(ours, shortChat());
  const idle = await repeat(CHATS_BESIDE, () => ask(ours, shortChat()));
  const runs = { 'an idle machine': idle };
  for (const [signal, name] of [
    ['profile', 'a profile'],
    ['score', 'a scoring'],
  ] as const) {
    await api.signal(ours.model, signal);
    const chats = await repeat(CHATS_BESIDE, async () => {
      await sleep(QUIET_SECONDS * 1000);
      await poll(async () => (await api.get(ours.model)).waiting.length === 0);
      await sleep(QUIET_SECONDS * 1000);
      return ask(ours, shortChat());
    });
    Object.assign(runs, { [name]: chats });
    await api.signalAndWait(ours.model, 'cancel');
  }
  for (const [name, chats] of Object.entries(runs)) {
    yield { name: `beside ${name}: first token`, samples: chats.map(({ first_token }) => first_token), unit: 's' };
    yield { name: '  the rest', samples: chats.map(({ writing }) => writing), unit: 'tokens/s', moreIsBetter: true };
  }
}
