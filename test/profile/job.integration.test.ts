import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished, vi } from 'vitest';
import { measureLevel } from '../../jobs/load/level.js';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { scratchFolder } from '../checkpoint/harness.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { runLoadJob, serveCheckpoint } from './served.js';

const JOB = fileURLToPath(new URL('../../dist/jobs/load/main.js', import.meta.url));
const GATE = fileURLToPath(new URL('../support/engine-gate.js', import.meta.url));
const LEVEL = { concurrency: 6, samples: 24, input_tokens: 40, output_tokens: 12, request_timeout: 60 };
const scratch = scratchFolder();

async function deploy(options: TinyOptions, { gated = false } = {}) {
  const home = mkdtempSync(join(scratch, 'home-'));
  writeFileSync(join(home, 'rules.json'), '{}');
  const command = gated ? (server: string) => [process.execPath, GATE, home, server] : undefined;
  const deployed = await serveCheckpoint(home, await makeCheckpoint(home, options), { command, threads: 1 });
  onTestFinished(deployed.stop);
  const requests = () =>
    readFileSync(join(home, `${deployed.where.served.artifact}.jsonl`), 'utf8')
      .trim()
      .split('\n')
      .flatMap((line) => (JSON.parse(line) as { body?: { prompt: number[] } }).body ?? []);
  return { ...deployed, requests };
}

it('measures a chat model with exact, distinct and fresh prompts, and fails quickly once it is gone', async () => {
  const { where, requests, stop } = await deploy({ architecture: 'mistral' }, { gated: true });
  const { level, lines } = await runLoadJob(JOB, { ...where, ...LEVEL, hourly_price: 1.8 });

  expect(level).toMatchObject({ batch_size: 6, samples: 24, failures: 0, errors: [] });
  expect(level.tokens_per_second).toBeCloseTo(level.throughput * 12);
  expect(level.cost_per_million_tokens).toBeCloseTo(500 / level.tokens_per_second);
  expect(level.time_to_first_token! + 11 * level.time_per_output_token!).toBeCloseTo(level.latency_mean!, 9);
  expect(level.time_per_output_token).toBeGreaterThan(0);

  const progress = lines.filter((line) => line.type === 'progress');
  expect([progress[0], progress.at(-1)]).toMatchObject([0, 30].map((done) => ({ done, total: 30, unit: 'requests' })));
  expect(progress.length).toBeLessThanOrEqual(21);
  expect(lines.slice(-2).map(({ type }) => type)).toEqual(['result', 'done']);

  const sent = requests();
  expect(sent.length).toBeGreaterThanOrEqual(30);
  for (const body of sent) {
    expect(body).toMatchObject({ n_predict: 12, ignore_eos: true, stop: [], cache_prompt: false, stream: true });
    expect(body.prompt).toHaveLength(40);
  }
  const distinctAt = (index: number) => new Set(sent.map(({ prompt }) => prompt[index])).size;
  expect([distinctAt(0), distinctAt(1)], 'BOS, then a token of its own').toEqual([1, sent.length]);

  await runLoadJob(JOB, { ...where, ...LEVEL, concurrency: 1, samples: 4 });
  expect(new Set(requests().map(({ prompt }) => prompt.join())).size).toBe(requests().length);

  await stop();
  expect((await runLoadJob(JOB, { ...where, ...LEVEL })).level).toMatchObject({
    failures: 24,
    errors: ['the engine is not running'],
    throughput: 0,
    latency_mean: null,
  });
});

it.each([
  ['a reward model', { labels: 1 }, 0],
  ['an encoder', { architecture: 'bert' }, 1],
] as const)('sends scoring requests to %s', async (_, options, opening) => {
  const { where, serving } = await deploy(options);
  const { level } = await runLoadJob(JOB, { ...where, ...LEVEL, output_tokens: 1 });
  expect(level).toMatchObject({ samples: 24, failures: 0, time_to_first_token: null, time_per_output_token: null });
  expect(level.tokens_per_second).toBeCloseTo(level.throughput * 40);
  expect(level.cost_per_million_tokens).toBeNull();

  const pool = vi.spyOn(serving.engines['llama.cpp'], 'pool').mockResolvedValueOnce([]).mockResolvedValueOnce([]);
  const spec = { ...where, ...LEVEL, concurrency: 1, samples: 8 };
  const second = await measureLevel(serving, spec, () => undefined);
  expect(second, 'the warm-up took one').toMatchObject({ failures: 1, errors: ['the reply was empty'] });
  const prompts = pool.mock.calls.flatMap(([, batch]) => batch);
  expect(prompts.map(({ length }) => length)).toEqual(Array(9).fill(40));
  expect(new Set(prompts.map((prompt) => prompt[opening])).size).toBe(9);
});
