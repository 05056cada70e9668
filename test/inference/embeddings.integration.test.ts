import { getEncoding } from 'js-tiktoken';
import OpenAI from 'openai';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { asEmbedder, makeCheckpoint } from '../support/checkpoints.js';
import { Rig } from '../support/rig.js';

const rig = new Rig();
const LONG = 'the ship '.repeat(40);
let openai: OpenAI;
let model: string;
let ranker: string;

beforeAll(async () => {
  const profile = { isolated: false, levels: [1], samples: 1, input_tokens: 16 };
  await rig.open({ latency_check: { rule: 'best_round', requests: 1 }, profile, safety: { judge: 'lexicon' } });
  openai = new OpenAI({ baseURL: `${rig.url}/v1`, apiKey: apiKeyOf(rig.home), maxRetries: 0 });
  const folder = await asEmbedder(
    await makeCheckpoint(rig.root),
    { pooling_mode: 'lasttoken' },
    { settings: { max_seq_length: 48 } },
  );
  rig.hub.addRepo('acme/embedder', folder);
  [model, ranker] = await Promise.all([
    rig.deploy({ model_repo: 'acme/embedder' }),
    rig.deploy({ model_repo: await rig.newRepo({ architecture: 'bert', context: 64 }), skip_profile: true }),
  ]);
});
afterAll(async () => {
  await rig.tearDownAll();
  await rig.close();
});

const vectorsOf = async (request: object) =>
  (await openai.embeddings.create({ model, ...request })).data.map(({ embedding }) => embedding);
const near = (vector: number[]) => vector.map((value) => expect.closeTo(value, 2));

test('an embedding model is checked and profiled, and takes no chat, score or reward', async () => {
  expect(await rig.api.measured(model)).toMatchObject({
    kind: 'embedding',
    quantization: 'f16',
    output_labels: null,
    latency_check: { passed: true },
    latencies: [{ failures: 0 }],
    family_friendly_score: null,
  });
  expect(await openai.models.retrieve(model)).toMatchObject({ kind: 'embedding', context_length: 48 });
  await expect(rig.api.chat(model, { chat_history: [] })).rejects.toThrow('Use /v1/embeddings');
  await expect(rig.api.predict(model, 'Hi')).rejects.toThrow('Use /v1/embeddings');
  await expect(
    rig.submit({ model_repo: 'acme/x', generation_params: { best_of: 2 }, reward_model: model }),
  ).rejects.toThrow('an embedding model');
  await expect(vectorsOf({ model: ranker, input: 'Hi' })).rejects.toThrow('gives no embeddings');
});

test("gives the same unit vectors for texts or OpenAI's tokens, as numbers or in base64", async () => {
  const input = ['The tide turns.', 'A ferry leaves at noon.'];
  const [first, second] = await vectorsOf({ input });
  expect([first.length, Math.hypot(...first)]).toEqual([64, expect.closeTo(1)]);
  expect(first).not.toEqual(near(second));
  expect(await vectorsOf({ input: input[1], encoding_format: 'float' })).toEqual([near(second)]);
  expect(await vectorsOf({ input: input.map((text) => getEncoding('cl100k_base').encode(text)) })).toEqual([
    near(first),
    near(second),
  ]);
  await expect(vectorsOf({ input: [101, 1996, 10401, 4332, 1012, 102] })).rejects.toThrow(
    "not a text in OpenAI's tokens",
  );

  const start = first.slice(0, 8);
  expect(await vectorsOf({ input: input[0], dimensions: 8 })).toEqual([
    near(start.map((value) => value / Math.hypot(...start))),
  ]);
  await expect(vectorsOf({ input, dimensions: 65 })).rejects.toThrow('the model has 64');
});

test('refuses a text that is too long, or if asked cuts its end', async () => {
  await expect(vectorsOf({ input: ['Hi', LONG] })).rejects.toMatchObject({
    code: 'context_length_exceeded',
    message: expect.stringContaining('input.1'),
  });
  const cut = await openai.embeddings.create({ model, input: [LONG, `${LONG} sank`], truncate: true });
  expect(cut).toMatchObject({
    truncated: true,
    usage: { prompt_tokens: 96 },
    data: [{}, { embedding: near(cut.data[0].embedding) }],
  });
});

test('ranks documents by the scores of predict', async () => {
  const query = 'the ship';
  const documents = ['a tide', 'the old river', 'we sail', 'no'];
  const rerank = (more: object) => openai.post('/rerank', { body: { model: ranker, query, documents, ...more } });
  const { predictions } = await rig.api.predict(
    ranker,
    documents.map((text_pair) => ({ text: query, text_pair })),
  );
  const best = predictions
    .map(({ score }, index) => ({ index, score }))
    .sort((a, b) => b.score - a.score)
    .slice(0, 3);
  expect((await rerank({ top_n: 3 })).results).toEqual(
    best.map(({ index, score }) => ({
      index,
      relevance_score: expect.closeTo(score),
      document: { text: documents[index] },
    })),
  );
  await expect(rerank({ documents: [{ text: LONG }] })).rejects.toMatchObject({ code: 'context_length_exceeded' });
  await expect(rerank({ model })).rejects.toThrow('cannot rank');
});
