import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import LlamaServer from '../../adapters/engine/llama.cpp/index.js';
import { directEndpoint } from '../../adapters/runtime/direct.js';
import { resolveGenerationParams } from '../../domain/inference/generation.js';
import type { ServedModel, Serving } from '../../inference/served.js';
import { closedLoop, now } from '../../jobs/load/closed-loop.js';
import { measureLevel, type LevelSpec } from '../../jobs/load/level.js';
import { until } from '../support/until.js';
import { startStandIn, type Turn } from './stand-in.js';

const served = {
  engine: 'llama.cpp',
  model: { scoring: null },
  generation_params: resolveGenerationParams({}, { tokens: 512, limitedBy: 'the context' }),
} as ServedModel;
const LEVEL = { served, concurrency: 1, samples: 4, input_tokens: 20, output_tokens: 5, request_timeout: 60 };

async function standIn(answer: (turn: Turn) => void) {
  const { url, close } = await startStandIn(answer);
  onTestFinished(close);
  const runtime = { endpoint: () => Promise.resolve(directEndpoint(url)) };
  const engine = new LlamaServer();
  const serving = { runtime, engines: { 'llama.cpp': engine } } as unknown as Serving;
  return {
    close,
    engine,
    measure: (spec: Partial<LevelSpec> = {}) => measureLevel(serving, { ...LEVEL, ...spec }, () => {}),
  };
}

function whole({ token, finish }: Turn, changes = {}) {
  token();
  finish(changes);
}

it('holds the concurrency until the last sample has ended, and then drops what is in flight', async () => {
  const waiting: Turn[] = [];
  let dropped = 0;
  // It answers only while seven are in flight, so a generator that let up would never finish.
  const { measure, engine } = await standIn((turn) => {
    turn.response.on('close', () => (dropped += Number(!turn.response.writableEnded)));
    if (waiting.push(turn) === 7) whole(waiting.shift()!);
  });
  const complete = engine.complete.bind(engine);
  let inFlight = 0;
  let most = 0;
  engine.complete = (...request) => {
    most = Math.max(most, ++inFlight);
    return complete(...request).finally(() => inFlight--);
  };
  expect(await measure({ concurrency: 7, samples: 30 })).toMatchObject({ samples: 30, failures: 0 });
  expect([most, inFlight]).toEqual([7, 0]);
  await until('the rest are dropped', () => dropped === 6);
});

it('takes no sample until every client has started', async () => {
  let inFlight = 0;
  let fullAt = Infinity;
  const request = async () => {
    if (++inFlight === 20) fullAt = Math.min(fullAt, now());
    await sleep(1);
    inFlight--;
  };
  const samples = (
    await closedLoop(
      { concurrency: 20, samples: 80, request_timeout: 60 },
      () => request,
      () => {},
    )
  ).flat();
  expect(samples).toHaveLength(80);
  expect(Math.min(...samples.map(({ sent }) => sent))).toBeGreaterThanOrEqual(fullAt);
});

it('loses no request to a connection that llama-server has closed unannounced', async () => {
  const used = new Set();
  const { measure } = await standIn((turn) => {
    if (used.has(turn.response.socket)) return void turn.response.destroy();
    used.add(turn.response.socket);
    whole(turn);
  });
  expect(await measure({ samples: 8 })).toMatchObject({ samples: 8, errors: [] });
});

const FAULTS: [string, (turn: Turn) => unknown, RegExp][] = [
  ['an error', ({ response }) => response.writeHead(500).end('{"error":{"message":"no room"}}'), /500: no room/],
  ['an error inside a 200', ({ event }) => event({ error: { message: 'no room' } }), /while it answered: no room/],
  ['a broken connection', ({ response }) => response.write(':\n\n', () => response.destroy()), /did not answer/],
  ['a stream with no end', ({ token, response }) => [token(), response.end()], /broke off/],
  ['an empty reply', ({ token, finish }) => [token(''), finish()], /was empty/],
  ['a short reply', (turn) => whole(turn, { tokens_predicted: 2 }), /2 of 5 tokens/],
  ['a prompt that was cut', (turn) => whole(turn, { tokens_evaluated: 9 }), /read 9 of 20/],
  ['a prompt from the cache', (turn) => whole(turn, { timings: { prompt_n: 1 } }), /19 tokens from its prompt cache/],
];

it.each(FAULTS)('counts %s as a failure, and never as a sample', async (_, fault, says) => {
  const { measure } = await standIn(fault);
  expect(await measure({ hourly_price: 1 })).toMatchObject({
    samples: 4,
    failures: 4,
    errors: [expect.stringMatching(says)],
    throughput: 0,
    tokens_per_second: 0,
    cost_per_million_tokens: null,
    latency_mean: null,
    latency_p50: null,
    time_to_first_token: null,
    time_per_output_token: null,
  });
});

it('leaves the warm-up and quick failures out of the figures', async () => {
  const { measure } = await standIn((turn) => {
    if (turn.number % 2 === 1) turn.response.writeHead(503).end();
    else setTimeout(() => whole(turn), 110);
  });
  const level = await measure();
  expect(level).toMatchObject({ samples: 4, failures: 2 });
  expect(level.latency_mean).toBeGreaterThan(0.1);
  expect(level.throughput).toBeLessThan(10);
});

it('gives up on an engine that hangs after one sample for each client', async () => {
  const { measure } = await standIn(({ token }) => token());
  expect(await measure({ concurrency: 2, samples: 200, request_timeout: 0.5 })).toMatchObject({
    samples: 2,
    failures: 2,
    errors: ['no reply within 0.5 s (profile.request_timeout)'],
  });
});

it('ends with failures when the engine dies during the level', async () => {
  const { measure, close } = await standIn((turn) => (turn.number <= 3 ? whole(turn) : close()));
  const level = await measure({ samples: 10 });
  expect(level).toMatchObject({ samples: 10, failures: 8 });
  expect(level.errors.at(-1)).toMatch(/ECONNREFUSED/);
});
