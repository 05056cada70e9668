import { EngineError } from '../adapters/engine/engine.js';
import type { Endpoint } from '../adapters/runtime/runtime.js';
import { Refusal } from '../domain/support/errors.js';
import type { ClassifierScoring } from '../domain/checkpoint/inspection.js';
import { scoresOf, type Prediction, type PredictInput } from '../domain/inference/predict.js';
import { rewardOf } from '../domain/inference/reward.js';
import { formatOf } from './prompt/format.js';
import { headOf } from './heads.js';
import {
  endpointOf,
  forFormatted,
  frameOf,
  tokenizerOf,
  type Frame,
  type ServedModel,
  type Serving,
} from './served.js';
import { framedForDecoder, framedForEncoder, type Encoded } from './prompt/framing.js';
import { fitInput } from './prompt/truncate.js';

export interface PredictOptions {
  signal?: AbortSignal;
  /** A length that replaces the submission's `max_input_tokens`. */
  input_tokens?: number;
}

type Scores = ReturnType<typeof scoresOf>;

/** The one path to a reward model or classifier. Where the engine runs only the backbone, the head is applied here. */
export async function predict(
  serving: Serving,
  served: ServedModel,
  inputs: PredictInput[],
  { signal, input_tokens }: PredictOptions = {},
): Promise<Prediction[]> {
  const { model, formatter, generation_params } = served;
  const { scoring } = model;
  if (!scoring) throw new Refusal('It is a chat model, which gives replies and no scores. Use its chat route.');
  if (scoring.embedding) throw new Refusal('It is an embedding model, which gives no scores. Use /v1/embeddings.');
  const endpoint = await endpointOf(serving, served);
  const score = await scorerOf(serving, served, scoring, endpoint);
  const budget = input_tokens ?? generation_params.max_input_tokens;
  const tokenize = tokenizerOf(serving, served, endpoint, signal);
  let frame: Frame | undefined;

  const encode = async (input: PredictInput): Promise<Encoded> => {
    if (typeof input === 'string' || 'text' in input) {
      const texts =
        typeof input === 'string' ? [input] : [input.text, input.text_pair].filter((text) => text !== undefined);
      if (texts.length > 1 && scoring.single_text) {
        throw new Refusal(`${served.engine} cannot be told where text_pair begins. Serve this model with llama.cpp.`);
      }
      const segments = await Promise.all(texts.map((text) => tokenize(text, false)));
      frame ??= await frameOf(tokenize);
      return (scoring.pooling === 'cls' ? framedForEncoder : framedForDecoder)(segments, frame, budget, scoring);
    }
    const format = await formatOf(formatter, model, 'score');
    const tokenizer = forFormatted(tokenize, served);
    const limit = input_tokens === undefined ? budget : Infinity;
    const { tokens, truncated } = await fitInput(input, format, tokenizer, limit);
    return { tokens: tokens.slice(-budget), truncated: truncated || tokens.length > budget };
  };

  const encoded: Encoded[] = [];
  for (const input of inputs) encoded.push(await encode(input));
  const prompts = encoded.map(({ tokens }) => withoutPadding(tokens, scoring));
  const empty = prompts.findIndex((tokens) => tokens.length === 0);
  if (empty >= 0) throw new Refusal(`inputs.${empty} has no tokens to score.`);

  const scores = await score(prompts, signal);
  return encoded.map(({ tokens, truncated }, index) => {
    const reward = rewardOf(scores[index]!, scoring, served.reward_score);
    return { ...scores[index]!, reward, input_tokens: tokens.length, truncated };
  });
}

/** The step from tokens to scores, with the head loaded. */
export async function scorerOf(
  { engines, store }: Serving,
  { engine, artifact }: ServedModel,
  scoring: ClassifierScoring,
  endpoint: Endpoint,
): Promise<(prompts: number[][], signal?: AbortSignal) => Promise<Scores[]>> {
  const head = engines[engine].pools === 'logits' ? undefined : await headOf(store, artifact);
  return async (prompts, signal) => {
    const vectors = await engines[engine].pool(endpoint, prompts, signal);
    return prompts.map((_, index) => {
      const vector = vectors[index];
      if (!vector?.length) throw new EngineError('the reply was empty', false);
      const logits = head?.(vector) ?? vector;
      if (logits.length !== scoring.labels.length) {
        throw new EngineError(`the model gave ${logits.length} scores for ${scoring.labels.length} labels`, false);
      }
      if (!logits.every(Number.isFinite)) throw new EngineError('the model gave a score that is not a number', false);
      return scoresOf(logits, scoring);
    });
  };
}

function withoutPadding(tokens: number[], { pooling, pad_token_id }: ClassifierScoring): number[] {
  if (pooling !== 'last') return tokens;
  return tokens.slice(0, Math.max(1, tokens.findLastIndex((token) => token !== pad_token_id) + 1));
}
