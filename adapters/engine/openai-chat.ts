// OpenAI's chat protocol, which every engine speaks. An engine adds its own fields for sampling and for end tokens.
import { z } from 'zod';
import {
  callableTools,
  newCallId,
  type Delta,
  type Dialogue,
  type Message,
  type TokenLogprob,
  type ToolCall,
} from '../../domain/inference/dialogue.js';
import { parseJson } from '../../domain/parsing/json.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Endpoint } from '../runtime/runtime.js';
import type { Answer, ChatRequest, PromptRequest } from './engine.js';
import { brokenOff, call, Rejection, stream } from './http.js';
import { StoppedText } from './llama.cpp/stopped-text.js';

const ROUTE = '/v1/chat/completions';
const END_OF_STREAM = '[DONE]';

const text = z.string().nullish();
const scored = z.object({ token: z.string(), bytes: z.array(z.int()).nullable().default(null), logprob: z.number() });
const said = z.object({
  content: text,
  reasoning_content: text,
  reasoning: text,
  tool_calls: z
    .array(z.object({ index: z.int().nullish(), function: z.object({ name: text, arguments: text }).nullish() }))
    .nullish(),
});
/** A whole reply, or a chunk of a stream. */
const chunk = z.object({
  choices: z.array(
    z.object({
      message: said.nullish(),
      delta: said.nullish(),
      finish_reason: text,
      logprobs: z.object({ content: z.array(scored.extend({ top_logprobs: z.array(scored) })).nullish() }).nullish(),
    }),
  ),
  usage: z
    .object({
      prompt_tokens: z.int(),
      completion_tokens: z.int(),
      prompt_tokens_details: z.object({ cached_tokens: z.int().nullish() }).nullish(),
    })
    .nullish(),
  /** How llama.cpp counts before the end. */
  timings: z.object({ cache_n: z.int().default(0), prompt_n: z.int(), predicted_n: z.int() }).nullish(),
});
type Chunk = z.output<typeof chunk>;

export interface ChatFields extends Record<string, unknown> {
  messages: object[];
  chat_template_kwargs: object;
}

export interface Reading {
  /** Ask for a stream though the caller wants none. */
  prefersStream?: boolean;
  /** What the engine repeats before its text. */
  echo?: string;
  /** Leave the reply, with no `finish_reason` of the engine's, as soon as it has any text. That text is dropped. */
  untilText?: boolean;
}

/** Those that decide the prompt. */
export function promptFields({ dialogue, json_schema: schema }: PromptRequest): ChatFields {
  const { system, messages, prefill, tool_choice: choice, reasoning_effort: effort } = dialogue;
  const names = new Map<string, string>();
  const tools = callableTools(dialogue).map((tool) => ({ type: 'function', function: tool }));
  const thinks = effort !== 'none';
  return {
    messages: [
      ...(system ? [{ role: 'system', content: system }] : []),
      ...messages.map((message) => messageOf(message, names)),
      ...(prefill === undefined ? [] : [{ role: 'assistant', content: prefill }]),
    ],
    add_generation_prompt: prefill === undefined,
    continue_final_message: prefill !== undefined,
    ...(tools.length > 0 && {
      tools,
      tool_choice: typeof choice === 'string' ? choice : { type: 'function', function: { name: choice.name } },
      // Left out, it is what the template can take back.
      ...(isSingle(dialogue) && { parallel_tool_calls: false }),
    }),
    ...(schema && { response_format: { type: 'json_schema', json_schema: { name: 'reply', schema } } }),
    // Templates have two names for the switch.
    chat_template_kwargs: effort
      ? { enable_thinking: thinks, thinking: thinks, ...(thinks && { reasoning_effort: effort }) }
      : {},
  };
}

/**
 * Posts `body` for one reply. Do not put `params.stopping_words` in it: an engine would also match them in thinking and
 * in calls. They are matched here, and the stream is then left, so ask the engine for counts with every chunk.
 */
export async function askChat(
  endpoint: Endpoint,
  body: object,
  request: ChatRequest,
  signal?: AbortSignal,
  reading: Reading = {},
): Promise<Answer> {
  const reply = new Reply(request, reading);
  const { top_logprobs, onDelta, params } = request;
  // A stream has no chunk for a token that the parser holds back, and so loses its log probability.
  const streams = top_logprobs === undefined && (reading.prefersStream || onDelta || params.stopping_words.length > 0);
  const left = new AbortController();
  const take = (data: string): boolean => {
    if (data === END_OF_STREAM || left.signal.aborted) return true;
    const next = chunk.safeParse(parseJson(data)).data;
    if (next) reply.add(next);
    if (reply.isOver) left.abort();
    return next !== undefined;
  };
  try {
    if (streams) {
      const { stream_options } = body as { stream_options?: object };
      const json = { ...body, stream: true, stream_options: { ...stream_options, include_usage: true } };
      await stream(endpoint, ROUTE, json, take, signal ? AbortSignal.any([signal, left.signal]) : left.signal);
    } else reply.add(await call(endpoint, ROUTE, { ...body, stream_options: undefined }, chunk, signal));
  } catch (error) {
    if (!left.signal.aborted) throw error instanceof Rejection && error.status === 400 ? refusalOf(error) : error;
  }
  return reply.end();
}

/** For a request that only renders the template. Whatever fails it is in the dialogue, whichever status it gets. */
export async function rendered<Result>(rendering: Promise<Result>): Promise<Result> {
  try {
    return await rendering;
  } catch (error) {
    throw error instanceof Rejection && [400, 500].includes(error.status) ? refusalOf(error) : error;
  }
}

function refusalOf({ said }: Rejection): Refusal {
  // A template's own words come after the trace.
  const cause = said.split('Jinja Exception: ').at(-1)!.trim().slice(0, 300);
  return new Refusal(`The model's chat template or its engine refuses these messages, tools or schemas: ${cause}`);
}

function isSingle({ parallel_tool_calls, tool_choice }: Dialogue): boolean {
  return !parallel_tool_calls || typeof tool_choice === 'object';
}

/** `names` gathers the tool of each call, which some templates write beside its result. */
function messageOf(message: Message, names: Map<string, string>): object {
  if (message.role === 'user') return message;
  if (message.role === 'tool') return { ...message, name: names.get(message.tool_call_id) };
  const { role, content, reasoning, tool_calls = [] } = message;
  for (const { id, name } of tool_calls) names.set(id, name);
  return {
    role,
    content,
    ...(reasoning && { reasoning_content: reasoning, reasoning }),
    ...(tool_calls.length > 0 && {
      tool_calls: tool_calls.map(({ id, ...called }) => ({ id, type: 'function', function: called })),
    }),
  };
}

/** Gathers chunks. What `onDelta` gets adds up to what `end` returns. */
class Reply {
  /** Nothing more that the engine writes is wanted. */
  isOver = false;
  private reasoning = '';
  private readonly text: StoppedText;
  /** By the engine's index. */
  private readonly calls = new Map<number, ToolCall & { index: number }>();
  private echo: string;
  private isPastBlanks = false;
  private finish: string | undefined;
  private counts: Pick<Answer, 'input_tokens' | 'output_tokens' | 'cached_tokens'> | undefined;
  private logprobs: TokenLogprob[] = [];

  constructor(
    private readonly request: ChatRequest,
    private readonly reading: Reading,
  ) {
    const { params, top_logprobs, onDelta } = request;
    const onText = top_logprobs === undefined ? (piece: string) => onDelta?.({ text: piece }) : undefined;
    this.text = new StoppedText(params.stopping_words, onText);
    this.echo = reading.echo?.trimStart() ?? '';
  }

  add({ choices: [choice], usage, timings }: Chunk): void {
    if (usage) {
      const cached_tokens = usage.prompt_tokens_details?.cached_tokens ?? 0;
      this.counts = { input_tokens: usage.prompt_tokens, output_tokens: usage.completion_tokens, cached_tokens };
    } else if (timings) {
      const { cache_n, prompt_n, predicted_n } = timings;
      this.counts = { input_tokens: cache_n + prompt_n, output_tokens: predicted_n, cached_tokens: cache_n };
    }
    this.finish = choice?.finish_reason ?? this.finish;
    this.logprobs = choice?.logprobs?.content ?? this.logprobs;
    const { content, reasoning_content, reasoning, tool_calls } = choice?.message ?? choice?.delta ?? {};
    const thought = reasoning_content ?? reasoning;
    if (thought) {
      this.reasoning += thought;
      this.say({ reasoning: thought });
    }
    if (content) this.addText(this.pastEcho(content));
    for (const [place, { index, function: called }] of (tool_calls ?? []).entries()) {
      if (!this.isOver) this.addCall(index ?? place, called?.name ?? '', called?.arguments ?? '');
    }
  }

  end(): Answer {
    // An engine that is shutting down ends its replies with `abort`, and a 200.
    if (!this.isOver && (!this.counts || !this.finish || this.finish === 'abort')) throw brokenOff();
    const { top_logprobs } = this.request;
    const finish_reason = this.finish === 'length' && !this.isOver ? 'length' : 'stop';
    for (const [index, made] of this.calls) {
      if (!made.arguments && finish_reason === 'stop') this.addCall(index, '', '{}');
    }
    const text = this.text.end();
    const logprobs = top_logprobs === undefined ? undefined : logprobsOf(text, this.logprobs, top_logprobs);
    if (logprobs) this.say({ text, logprobs });
    return {
      text,
      finish_reason,
      ...(this.counts ?? { input_tokens: 0, output_tokens: 0, cached_tokens: 0 }),
      reasoning: this.reasoning || undefined,
      tool_calls: [...this.calls.values()].map(({ index, ...made }) => made),
      logprobs,
    };
  }

  private pastEcho(content: string): string {
    if (!this.echo) return content;
    // A parser may drop the blanks before a text.
    const piece = this.isPastBlanks ? content : content.trimStart();
    this.isPastBlanks ||= piece !== '';
    const rest = piece.slice(this.echo.length);
    this.echo = this.echo.slice(piece.length);
    return rest;
  }

  private addText(piece: string): void {
    if (!piece) return;
    if (!this.reading.untilText) this.text.add(piece);
    this.isOver = this.reading.untilText ? this.calls.size === 0 : this.text.isStopped;
  }

  private addCall(theirs: number, name: string, piece: string): void {
    const known = this.calls.get(theirs);
    if (known) {
      known.arguments += piece;
      if (piece) this.say({ tool_call: { index: known.index, arguments: piece } });
    } else if (this.calls.size > 0 && isSingle(this.request.dialogue)) {
      // Some grammars allow more calls, whatever they are told.
      this.isOver = true;
    } else {
      const made = { index: this.calls.size, id: newCallId(), name, arguments: piece };
      this.calls.set(theirs, made);
      this.say({ tool_call: { ...made } });
    }
  }

  private say(delta: Delta): void {
    this.request.onDelta?.(delta);
  }
}

/** An engine gives those of all that it wrote, with the thinking and the calls. */
function logprobsOf(text: string, all: TokenLogprob[], top: number): TokenLogprob[] {
  if (!text) return [];
  const pieces = all.map(({ bytes, token }) => (bytes ? Buffer.from(bytes) : Buffer.from(token)));
  const start = Buffer.concat(pieces).lastIndexOf(text);
  const end = start < 0 ? Infinity : start + Buffer.byteLength(text);
  let at = 0;
  return all.flatMap((token, index) => {
    const from = at;
    at += pieces[index]!.length;
    return from < end && at > start ? { ...token, top_logprobs: token.top_logprobs.slice(0, top) } : [];
  });
}
