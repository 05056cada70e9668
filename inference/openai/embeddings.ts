import { encodeFloats } from '../../domain/artifact/scoring-head.js';
import { lengthsOf, PromptTooLong } from '../../domain/inference/lengths.js';
import type { EmbeddingRequest, RerankRequest } from '../../domain/inference/openai/embeddings.js';
import { whyCannotRank } from '../../domain/inference/reward.js';
import { Refusal } from '../../domain/support/errors.js';
import { embed, encodeForEmbedding } from '../embed.js';
import type { Work } from '../gateway/router.js';
import { predict } from '../predict.js';
import { OverLimit, sandboxed } from '../sandbox/index.js';
import { endpointOf, type ServedModel, type Serving } from '../served.js';

/** It covers loading the vocabulary. */
const DECODE_LIMIT_MS = 20_000;

export function embeddingWork(serving: Serving, request: EmbeddingRequest): Work<object> {
  return async (served, signal, { model, spend }) => {
    const budget = lengthsOf(served).input;
    const inputs = await encodeForEmbedding(serving, served, await textsOf(request.input), { budget, signal });
    const cut = cutsAmong(inputs, 'input', served, request);
    const prompts = inputs.map(({ tokens }) => tokens);
    const empty = prompts.findIndex(({ length }) => length === 0);
    if (empty >= 0) throw new Refusal(`input.${empty} has no tokens.`);
    const options = { dimensions: request.dimensions ?? undefined, signal };
    const vectors = await embed(serving, served, await endpointOf(serving, served), prompts, options);
    const data = vectors.map((vector, index) => ({
      object: 'embedding',
      index,
      embedding: request.encoding_format === 'base64' ? encodeFloats(Float32Array.from(vector)) : vector,
    }));
    const input_tokens = prompts.reduce((sum, { length }) => sum + length, 0);
    spend({ input_tokens });
    return { object: 'list', model, data, usage: usageOf(input_tokens), ...cut };
  };
}

export function rerankWork(serving: Serving, request: RerankRequest): Work<object> {
  const { query, documents, top_n, return_documents } = request;
  return async (served, signal, { model, responseId, spend }) => {
    const why = whyCannotRank(served.model, served.reward_score);
    if (why) throw new Refusal(`It cannot rank documents: ${why}.`);
    const pairs = documents.map((text_pair) => ({ text: query, text_pair }));
    const predictions = await predict(serving, served, pairs, { signal, input_tokens: lengthsOf(served).input });
    const cut = cutsAmong(predictions, 'documents', served, request);
    const results = predictions
      .map((prediction, index) => ({ ...prediction, index }))
      // By the logit, since its sigmoid rounds the best to 1.
      .sort((a, b) => b.reward! - a.reward!)
      .slice(0, top_n ?? undefined)
      .map(({ index, score, reward }) => ({
        index,
        relevance_score: served.reward_score ? reward : score,
        ...(return_documents !== false && { document: { text: documents[index] } }),
      }));
    const input_tokens = predictions.reduce((sum, each) => sum + each.input_tokens, 0);
    spend({ input_tokens });
    return { id: responseId('rerank-'), model, results, usage: usageOf(input_tokens), ...cut };
  };
}

/** LangChain sends its texts as the tokens of OpenAI's embedding models. */
async function textsOf(inputs: EmbeddingRequest['input']): Promise<string[]> {
  const lists = inputs.filter((input) => typeof input !== 'string');
  if (lists.length === 0) return inputs as string[];
  const terms = { isLarge: true, limitMs: DECODE_LIMIT_MS };
  const decoded = await sandboxed('decodeOpenAiTokens', [lists], terms).catch((error: unknown) => {
    throw error instanceof OverLimit ? new Refusal(`input cannot be decoded: ${error.message}. Send texts.`) : error;
  });
  return inputs.map((input, index) => {
    const text = typeof input === 'string' ? input : decoded.shift();
    if (typeof text === 'string') return text;
    throw new Refusal(`input.${index} is not a text in OpenAI's tokens (cl100k_base). Send the text itself.`);
  });
}

/** Refuses a cut that nobody asked for, and gives what the answer says of one that was. */
function cutsAmong(
  inputs: { truncated: boolean }[],
  field: string,
  served: ServedModel,
  { truncate }: Pick<RerankRequest, 'truncate'>,
): { truncated?: true } {
  const { input, cuts_history } = lengthsOf(served);
  const first = inputs.findIndex(({ truncated }) => truncated);
  if (first < 0) return {};
  if (truncate ?? cuts_history) return { truncated: true };
  throw new PromptTooLong(
    `${field}.${first} takes more than the ${input} tokens that this model reads. Split it, or send truncate: true.`,
  );
}

function usageOf(prompt_tokens: number): object {
  return { prompt_tokens, total_tokens: prompt_tokens };
}
