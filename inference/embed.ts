import { EngineError } from '../adapters/engine/engine.js';
import type { Endpoint } from '../adapters/runtime/runtime.js';
import { Refusal } from '../domain/support/errors.js';
import { framedForEncoder, type Encoded } from './prompt/framing.js';
import { endpointOf, frameOf, tokenizerOf, type ServedModel, type Serving } from './served.js';

/** Each text as an embedding model reads it. As in sentence-transformers, one of over `budget` tokens loses its end. */
export async function encodeForEmbedding(
  serving: Serving,
  served: ServedModel,
  texts: string[],
  { budget, signal }: { budget: number; signal?: AbortSignal },
): Promise<Encoded[]> {
  const { scoring, kind } = served.model;
  if (!scoring?.embedding) {
    throw new Refusal(`It is a ${kind} model, which gives no embeddings. Submit one that sentence-transformers saved.`);
  }
  const { prompt, lowercases } = scoring.embedding;
  const tokenize = tokenizerOf(serving, served, await endpointOf(serving, served), signal);
  const frame = await frameOf(tokenize);
  const encoded: Encoded[] = [];
  for (const text of texts.map((each) => prompt + each)) {
    encoded.push(
      framedForEncoder([await tokenize(lowercases ? text.toLowerCase() : text, false)], frame, budget, scoring),
    );
  }
  return encoded;
}

/** The step from tokens to vectors. `dimensions` keeps the first so many numbers of each. */
export async function embed(
  { engines }: Serving,
  { engine, model }: ServedModel,
  endpoint: Endpoint,
  prompts: number[][],
  { dimensions, signal }: { dimensions?: number; signal?: AbortSignal },
): Promise<number[][]> {
  const vectors = await engines[engine].embed(endpoint, prompts, signal);
  return prompts.map((_, index) => {
    const whole = vectors[index];
    if (!whole?.length) throw new EngineError('the reply was empty', false);
    if (!whole.every(Number.isFinite)) throw new EngineError('the model gave an embedding that is not a number', false);
    if (dimensions && dimensions > whole.length)
      throw new Refusal(`dimensions is ${dimensions}, and the model has ${whole.length}.`);
    const vector = whole.slice(0, dimensions);
    const norm = model.scoring?.embedding?.normalizes ? Math.hypot(...vector) || 1 : 1;
    return vector.map((value) => Math.fround(value / norm));
  });
}
