import { randomUUID } from 'node:crypto';
import type { Conversation } from '../../domain/inference/chat.js';
import { Refusal } from '../../domain/support/errors.js';
import type {
  ChatCompletionRequest,
  CompletionRequest,
  OpenAiModel,
  OpenAiRequest,
} from '../../domain/inference/openai.js';
import { chat, complete, type Reply } from '../chat.js';
import type { GenerateOptions } from '../generate.js';
import type { ServedModel, Serving } from '../served.js';
import type { Directory } from './directory.js';
import type { Work } from './gateway.js';
import { withOverrides } from './overrides.js';

/** Given, it gets the chunks of a stream, and the work's own result is not to be sent. */
type Emit = ((chunk: object) => void) | undefined;

/** What differs between the two routes. */
interface Dialect {
  idPrefix: string;
  objects: { whole: string; chunk: string };
  whole: (text: string) => object;
  piece: (text: string, isFirst: boolean) => object;
  /** A template such as `Ada:` leaves the space after it to the model. */
  trims: boolean;
}

const CHAT: Dialect = {
  idPrefix: 'chatcmpl',
  objects: { whole: 'chat.completion', chunk: 'chat.completion.chunk' },
  whole: (content) => ({ message: { role: 'assistant', content, refusal: null } }),
  piece: (content, isFirst) => ({ delta: isFirst ? { role: 'assistant', content } : content ? { content } : {} }),
  trims: true,
};

const TEXT: Dialect = {
  idPrefix: 'cmpl',
  objects: { whole: 'text_completion', chunk: 'text_completion' },
  whole: (text) => ({ text }),
  piece: (text) => ({ text }),
  trims: false,
};

const SEEDS = 2 ** 30;

export function chatCompletionWork(serving: Serving, request: ChatCompletionRequest, emit: Emit): Work<object> {
  const conversation = conversationOf(request);
  return (served, signal, id) => {
    // The submission's own end its formatter's turn, so they stay.
    const stop = request.stop && [...new Set([...served.generation_params.stopping_words, ...request.stop])];
    const model = modelFor(served, {
      ...request,
      stop,
      max_tokens: request.max_completion_tokens ?? request.max_tokens,
    });
    return answer(CHAT, request, id, emit, (options) => chat(serving, model, conversation, { ...options, signal }));
  };
}

export function completionWork(serving: Serving, request: CompletionRequest, emit: Emit): Work<object> {
  const prompt = [request.prompt].flat()[0]!;
  return (served, signal, id) =>
    answer(TEXT, request, id, emit, (options) =>
      complete(serving, modelFor(served, request), prompt, { ...options, signal }),
    );
}

export function modelsOf(directory: Directory): OpenAiModel[] {
  return [...directory.aliases.keys(), ...directory.routes.keys()].flatMap((name) => {
    const route = directory.routeOf(name);
    if (!route || route.isDraining) return [];
    const created = Math.floor(Date.parse(route.created_at) / 1000);
    const own = { submission_id: route.id, kind: route.served.model.kind };
    return { id: name, object: 'model', created, owned_by: route.developer_uid, ...own };
  });
}

function conversationOf({ messages, bot_name, user_name }: ChatCompletionRequest): Conversation {
  if (bot_name === user_name) throw new Refusal('bot_name and user_name must differ.');
  const memory: string[] = [];
  const chat_history: Conversation['chat_history'] = [];
  for (const { role, content } of messages) {
    const message = typeof content === 'string' ? content : content.map(({ text }) => text).join('\n');
    if (role === 'system' || role === 'developer') memory.push(message);
    else chat_history.push({ sender: role === 'assistant' ? bot_name : user_name, message });
  }
  return { memory: memory.join('\n\n'), prompt: '', bot_name, user_name, chat_history };
}

function modelFor(served: ServedModel, request: OpenAiRequest): ServedModel {
  return withOverrides(served, {
    temperature: request.temperature ?? undefined,
    top_p: request.top_p ?? undefined,
    top_k: request.top_k ?? undefined,
    min_p: request.min_p ?? undefined,
    presence_penalty: request.presence_penalty ?? undefined,
    frequency_penalty: request.frequency_penalty ?? undefined,
    max_output_tokens: request.max_tokens ?? undefined,
    stopping_words: request.stop ?? undefined,
    best_of: request.best_of ?? undefined,
  });
}

async function answer(
  dialect: Dialect,
  request: OpenAiRequest,
  model: string,
  emit: Emit,
  generate: (options: GenerateOptions) => Promise<Reply>,
): Promise<object> {
  const head = { id: `${dialect.idPrefix}-${randomUUID()}`, created: Math.floor(Date.now() / 1000), model };
  const chunk = (rest: object): void => emit?.({ ...head, object: dialect.objects.chunk, ...rest });
  const begun = new Set<number>();
  const piece = (index: number, text: string, finish_reason: string | null = null): void => {
    const said = dialect.trims && !begun.has(index) ? text.trimStart() : text;
    if (!said && !finish_reason) return;
    chunk({ choices: [{ index, ...dialect.piece(said, !begun.has(index)), logprobs: null, finish_reason }] });
    begun.add(index);
  };

  const replies = request.n ?? 1;
  const seed = typeof request.seed === 'number' ? Math.abs(Math.trunc(request.seed)) % SEEDS : undefined;
  const { model_input, truncated, candidates } = await generate({
    replies,
    seed,
    onText: emit && ((text) => piece(0, text)),
  });
  const chosen = candidates.slice(0, replies);
  // As at OpenAI, every candidate's tokens count.
  const prompt_tokens = chosen[0]!.input_tokens;
  const completion_tokens = candidates.reduce((sum, { output_tokens }) => sum + output_tokens, 0);
  const usage = { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
  const cut = truncated && { truncated };
  const extras = request.candidates && {
    model_input,
    candidates: candidates.map(({ text, score = null }) => ({ model_output: text, score })),
  };

  for (const [index, { text, finish_reason }] of emit ? chosen.entries() : []) {
    if (candidates.length > 1) piece(index, text);
    piece(index, '', finish_reason);
  }
  if (request.stream_options?.include_usage || extras) chunk({ choices: [], usage, ...cut, ...extras });
  const choices = chosen.map(({ text, finish_reason }, index) => ({
    index,
    ...dialect.whole(dialect.trims ? text.trimStart() : text),
    logprobs: null,
    finish_reason,
  }));
  return { ...head, object: dialect.objects.whole, choices, usage, ...cut, ...extras };
}
