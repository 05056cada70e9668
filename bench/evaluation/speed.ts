import { readFileSync } from 'node:fs';
import OpenAI from 'openai';
import { askPython } from '../../test/inference/clients/python.js';
import { BASE, TICKETS } from '../../test/support/tickets.js';
import { repeat, type Figure } from '../figures.js';
import { BenchStack } from '../stack.js';
import { evaluate } from './evaluate.js';

const IN_FLIGHT = 4;
const PROFILE = { levels: [IN_FLIGHT], samples: 40, input_tokens: 128, output_tokens: 32, isolated: false };
const EXAMPLES = 80;
const ROUNDS = 2;
/** Each is one token. */
const WORDS = 'sea king dog night river gold storm ship tree fire stone bird city road moon song'.split(' ');
/** As test/inference/clients/tickets.py asks. */
const TICKET_TOKENS = 40;

export async function* speed(): AsyncGenerator<Figure> {
  const settings = { profile: PROFILE, safety: { enabled: false }, engine: { slots: IN_FLIGHT } };
  const stack = await BenchStack.with(settings, { realHub: true });
  try {
    const { submission_id: model } = await stack.api.submit({ model_repo: BASE, skip_profile: true });
    await stack.api.measured(model);
    const shares = await repeat(ROUNDS, (round) => shareOfProfile(stack, model, round));
    yield { name: "an evaluation's share of the profiled throughput", samples: shares, unit: '%', atLeast: 90 };
    const pairs = await repeat(ROUNDS, (round) => besideLmEval(stack, model, round));
    yield { name: '100 tickets, Slipway', samples: pairs.map(([ours]) => ours), unit: 's' };
    yield { name: '100 tickets, lm-eval', samples: pairs.map(([, theirs]) => theirs), unit: 's' };
    yield {
      name: "speed over lm-eval's",
      samples: pairs.map(([ours, theirs]) => theirs / ours),
      unit: 'times',
      atLeast: 1,
    };
  } finally {
    await stack.stop();
  }
}

/** The examples have the profile's lengths, and begin differently, so that the engine's cache spares them no work. */
async function shareOfProfile({ api, info }: BenchStack, model: string, round: number): Promise<number> {
  await api.signalAndWait(model, 'profile');
  const { throughput } = (await api.measured(model)).latencies![0]!;

  const words = (count: number): string =>
    Array.from({ length: count }, () => WORDS[Math.floor(Math.random() * WORDS.length)]).join(' ');
  const chatOf = (count: number): { role: 'system' | 'user'; content: string }[] => [
    { role: 'system', content: words(count) },
    { role: 'user', content: 'Write a long story about a ship.' },
  ];
  const openai = new OpenAI({ baseURL: `${info.url}/v1`, apiKey: info.api_key });
  const { usage } = await openai.chat.completions.create({ model, messages: chatOf(1), max_tokens: 1 });
  const length = PROFILE.input_tokens - usage!.prompt_tokens + 1;
  const rows = Array.from({ length: EXAMPLES }, () => JSON.stringify({ messages: chatOf(length), answer: 'A story' }));
  await api.addExamples(`stories-${round}`, rows.join('\n'));
  const { row, seconds } = await evaluate(api, {
    on: `stories-${round}`,
    models: [model],
    max_tokens: PROFILE.output_tokens,
  });
  // A reply that is cut off counts as failed, and one that ends sooner is less work than the profile's.
  if (row.failed < EXAMPLES) console.error(`  ${EXAMPLES - row.failed} replies ended early, and are not counted`);
  return (100 * row.failed) / seconds / throughput;
}

async function besideLmEval({ api, info, root }: BenchStack, model: string, round: number): Promise<[number, number]> {
  await api.addExamples(`tickets-${round}`, readFileSync(TICKETS, 'utf8'));
  const ours = await evaluate(api, {
    on: `tickets-${round}`,
    models: [model],
    scorer: 'exact',
    max_tokens: TICKET_TOKENS,
  });
  const endpoint = { model, base_url: `${info.url}/v1/chat/completions`, num_concurrent: IN_FLIGHT };
  const request = { backend: 'local-chat-completions', arguments: endpoint, examples: TICKETS, tasks: ['exact'] };
  const theirs = (await askPython('tickets.py', request, {
    OPENAI_API_KEY: info.api_key,
    HF_DATASETS_CACHE: root,
  })) as { seconds: number };
  return [ours.seconds, theirs.seconds];
}
