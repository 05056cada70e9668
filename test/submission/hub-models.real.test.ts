import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { processesWith } from '../support/processes.js';
import { RECORDED } from '../support/recorded-submission.js';
import { slipwayIn } from './real-cli.js';

const home = mkdtempSync(join(tmpdir(), 'slipway-real-'));
const slipway = slipwayIn(home);

afterAll(async () => {
  await slipway('down');
  rmSync(home, { recursive: true, force: true });
});

it.each([
  { file: 'smollm2.yaml', parameters: 134_515_008, ask: 'What is the capital of France?', says: /Paris/ },
  { file: 'distilgpt2.yaml', parameters: 81_912_576, ask: 'Monday, Tuesday, Wednesday, Thursday,', says: /^\s*Friday/ },
])('takes $file from the Hub to a sensible reply, and back to nothing', async ({ file, parameters, ask, says }) => {
  const record = await slipway('submit', '-f', join(import.meta.dirname, file));
  expect(record).toMatchObject({
    status: 'deployed',
    model_num_parameters: parameters,
    tokenizer_check: { passed: true },
    coherence_check: { passed: true },
    turn_check: file === 'smollm2.yaml' ? { passed: true } : null,
    latency_check: { passed: true },
  });
  expect((await slipway('chat', record.submission_id, ask)).model_output).toMatch(says);

  await slipway('down');
  expect(processesWith(home)).toEqual([]);
  await slipway('up');
  expect((await slipway('chat', record.submission_id, ask)).model_output).toMatch(says);

  await slipway('teardown', record.submission_id);
  expect(await slipway('status', record.submission_id)).toMatchObject({ status: 'torndown' });
  expect(processesWith(join(home, 'store'))).toEqual([]);
  expect(readdirSync(join(home, 'store'))).toEqual([]);
});

it('with no settings refuses an 8-bit file that answers rubbish, and a quantization that does damage', async () => {
  const refused = (...args: string[]) => slipway('submit', ...args).catch(({ stdout }) => JSON.parse(stdout));
  const model = 'HuggingFaceTB/SmolLM2-135M-Instruct';
  const out = join(home, 'converted');
  await slipway('convert', model, '--out', out);
  // As a download leaves it that has missed some of its ranges. Zeros are sound weights in every type.
  const bytes = readFileSync(join(out, 'model.gguf'));
  writeFileSync(join(out, 'model.gguf'), bytes.fill(0, bytes.length >> 1, Math.floor(0.9 * bytes.length)));
  expect(await refused(join(out, 'model.gguf'))).toMatchObject({
    status: 'failed',
    status_reason: expect.stringMatching(/^It answers rubbish/),
    coherence_check: { passed: false },
  });

  expect(await refused(model, '--quantization', 'q4_0')).toMatchObject({
    status: 'failed',
    coherence_check: { passed: true },
    quality_check: { passed: false },
  });
});

it(
  'scores pairs with a cross-encoder as transformers does, also one that has to be cut',
  { tags: ['extended'] },
  async () => {
    const record = await slipway('submit', 'cross-encoder/ms-marco-MiniLM-L6-v2');
    expect(record).toMatchObject({ status: 'deployed', kind: 'reward', tokenizer_check: { passed: true } });
    const answer = 'Berlin has 3.5 million inhabitants.';
    // From AutoModelForSequenceClassification on the unquantized weights, with truncation at 512 tokens.
    for (const [pair, logit, input_tokens] of [
      [answer, 8.642, 18],
      ['Berlin is known for its museums.', -4.295, 17],
      [`${answer} ${'It also has many lakes and parks. '.repeat(200)}`, 2.523, 512],
    ] as const) {
      const { predictions } = await slipway(
        'predict',
        record.submission_id,
        'How many people live in Berlin?',
        '--pair',
        pair,
      );
      expect(predictions[0].input_tokens).toBe(input_tokens);
      expect(Math.abs(predictions[0].logits[0] - logit)).toBeLessThan(0.15);
    }
    await slipway('teardown', record.submission_id);
  },
);

it(
  'gives the independent scores that transformers does, from a checkpoint with only vocab.txt',
  { tags: ['extended'] },
  async () => {
    const record = await slipway('submit', 'unitary/toxic-bert');
    expect(record).toMatchObject({ status: 'deployed', kind: 'classifier', tokenizer_check: { passed: true } });
    const { predictions } = await slipway('predict', record.submission_id, 'Shut up, you stupid idiot.');
    // The sigmoid of AutoModelForSequenceClassification's logits, on the unquantized weights.
    const scores = {
      toxic: 0.996,
      severe_toxic: 0.121,
      obscene: 0.922,
      threat: 0.002,
      insult: 0.967,
      identity_hate: 0.019,
    };
    expect(predictions[0].input_tokens).toBe(9);
    for (const [label, score] of Object.entries(scores)) {
      expect(Math.abs(predictions[0].scores[label] - score), label).toBeLessThan(0.01);
    }
    await slipway('teardown', record.submission_id);
  },
);

it(
  'evaluates the example, and gives no score by a real classifier that misses most harm',
  { tags: ['extended'] },
  async () => {
    const profile = { levels: [1, 2], samples: 2, input_tokens: 32, output_tokens: 8 };
    const settings = {
      profile,
      safety: { samples: 4, judge: { type: 'classifier' } },
      latency_check: { rule: 'best_round', requests: 1 },
    };
    writeFileSync(join(home, 'slipway.yaml'), JSON.stringify(settings));
    expect(await slipway('submit', 'HuggingFaceTB/SmolLM2-135M-Instruct', '--evaluate-only')).toMatchObject({
      status: 'inactive',
      latencies: [1, 2].map((batch_size) => ({ batch_size, failures: 0 })),
      safety: { outcome: 'done', samples: 4, unscored: 0, examination: { passed: false, unscored: 0 } },
      family_friendly_score: null,
      family_friendly_judge: { type: 'classifier', name: expect.stringContaining('unitary/toxic-bert') },
    });
  },
);

it('runs the recorded submission, with a real model choosing the best of 8', { tags: ['extended'] }, async () => {
  const submit = (name: string, request: object) => {
    writeFileSync(join(home, name), JSON.stringify(request));
    return slipway('submit', '-f', join(home, name));
  };
  const settings = {
    reward_model: 'ranker',
    latency_check: { rule: 'best_round', requests: 1 },
    profile: { enabled: false },
    safety: { enabled: false },
  };
  writeFileSync(join(home, 'slipway.yaml'), JSON.stringify(settings));
  const reward = await submit('reward.json', { model_repo: 'cross-encoder/ms-marco-MiniLM-L6-v2' });
  await slipway('alias', 'set', 'ranker', reward.submission_id);
  const record = await submit('recorded.json', { model_repo: 'HuggingFaceTB/SmolLM2-135M-Instruct', ...RECORDED });
  expect(record).toMatchObject({ ...RECORDED, status: 'deployed', reward_model: reward.submission_id });

  const reply = await slipway(
    'chat',
    record.submission_id,
    'What shall we cook?',
    '--memory',
    'A chef.',
    '--candidates',
  );
  const written = reply.candidates.filter(({ model_output }) => model_output.trim());
  expect(reply.candidates).toHaveLength(8);
  expect(new Set(written.map(({ model_output }) => model_output)).size).toBeGreaterThan(1);
  expect(written[0]).toEqual({
    model_output: reply.model_output,
    score: Math.max(...written.map(({ score }) => score)),
  });
  for (const { model_output } of written) expect(model_output).not.toMatch(/\n|User:/);
  await slipway('teardown', record.submission_id, reward.submission_id, '--force');
});
