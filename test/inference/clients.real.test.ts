import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { scratchFolder } from '../checkpoint/harness.js';
import { CHAT, clientsContract, cosine, EMBEDDERS, pythonEnv, question, texts, vectorsOf } from './clients-contract.js';
import { askPython } from './clients/python.js';
import { openSite } from './site.js';

const RANKER = 'cross-encoder/ms-marco-MiniLM-L6-v2';
const F16 = { quantization: 'f16' };

const root = scratchFolder();
const { openai, url, apiKey, serve } = await openSite({}, afterAll);
let model: string;
let embedder: string;

beforeAll(async () => {
  model = await serve({ repo: CHAT });
  embedder = await serve({ repo: EMBEDDERS[0] }, F16);
});

clientsContract(() => ({ openai, url, apiKey, model, embedder }));

describe('in Python', { tags: 'extended' }, () => {
  const env = pythonEnv({ url, apiKey });

  test('embeddings and ranks agree with sentence-transformers', async () => {
    const all = [...texts, Array.from({ length: 120 }, (_, day) => `On day ${day} we sailed.`).join(' ')];
    const request = { texts: all, embedders: EMBEDDERS, ranker: RANKER, query: question, save_to: join(root, 'saved') };
    const { vectors, scores } = await askPython('sentences.py', request);
    const served = [
      [embedder, EMBEDDERS[0]],
      [await serve(request.save_to, F16), EMBEDDERS[0]],
      [await serve({ repo: EMBEDDERS[1] }, F16), EMBEDDERS[1]],
    ];
    for (const [id, repo] of served) {
      const ours = await vectorsOf(openai, id, all, { truncate: true });
      const least = Math.min(...ours.map((vector, at) => cosine(vector, vectors[repo][at])));
      console.log(`The least cosine of ${repo} is ${least.toFixed(5)}.`);
      expect(least).toBeGreaterThanOrEqual(0.999);
      expect(Math.hypot(...ours[0])).toBeCloseTo(Math.hypot(...vectors[repo][0]), 2);
    }
    const body = { model: await serve({ repo: RANKER }), query: question, documents: all, truncate: true };
    const { results } = await openai.post('/rerank', { body });
    expect(results[0].index).toBe(0);
    for (const { index, relevance_score } of results)
      expect(Math.log(relevance_score)).toBeCloseTo(Math.log(scores[index]), 0);
  });

  test("lm-eval's scores equal those of its transformers back end", async () => {
    const served = (model: string) => [
      'local-completions',
      { model, tokenizer: CHAT, base_url: `${url}/v1/completions` },
    ];
    const backends = [
      ['hf', { pretrained: CHAT, dtype: 'float32' }],
      served(await serve({ repo: CHAT }, F16)),
      served(model),
    ];
    const [theirs, ...ours] = await askPython('harness.py', backends, { ...env, HF_DATASETS_CACHE: root });
    const [f16, q8] = ours.map(({ accuracy, exact, likelihoods, replies }) => ({
      scores: [accuracy - theirs.accuracy, exact - theirs.exact],
      gap: Math.max(...theirs.likelihoods.map((value: number, at: number) => Math.abs(value - likelihoods[at]))),
      alike: theirs.replies.filter((reply: string, at: number) => reply === replies[at]).length,
    }));
    console.log(JSON.stringify({ f16, q8 }));
    expect([theirs.likelihoods.length, f16.scores, f16.gap < 0.1, f16.alike >= 15]).toEqual([48, [0, 0], true, true]);
    // One question of sixteen may fall either way at eight bits.
    expect(Math.max(...q8.scores.map(Math.abs))).toBeLessThanOrEqual(1 / 16);
  });
});
