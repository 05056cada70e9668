// OpenAI's chat protocol, which every engine speaks. An engine adds its own fields for sampling and for end tokens.
import { hash } from 'node:crypto';
import { z } from 'zod';
import {
  callsOnce,
  describedTools,
  mustCall,
  newCallId,
  type Delta,
  type Message,
  type ToolCall,
} from '../../domain/inference/dialogue.js';
import { parseJson } from '../../domain/parsing/json.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Endpoint } from '../runtime/runtime.js';
import type { Answer, ChatRequest, PromptRequest } from './engine.js';
import { brokenOff, call, Rejection, stream } from './http.js';
import { StoppedText } from './stopped-text.js';

const ROUTE = '/v1/chat/completions';
const END_OF_STREAM = '[DONE]';
/** Where a call is required, llama.cpp's grammar lets a model talk first, for as long as it likes. */
const MOST_CHARACTERS_BEFORE_A_CALL = 300;

const text = z.string().nullish();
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

/** What some templates write beside a call's result. */
interface Made {
  tool_call_id: string;
  name: string;
}

export interface ChatFields extends Record<string, unknown> {
  messages: object[];
  chat_template_kwargs: object;
  stream_options?: object;
}

/** Those that decide the prompt. */
export function promptFields({ dialogue, json_schema: schema }: PromptRequest): ChatFields {
  const { system, messages, prefill } = dialogue;
  // An answer that has been begun is past its thinking, and a parser must not wait for the end of that.
  const effort = prefill === undefined ? dialogue.reasoning_effort : 'none';
  const made = new Map<string, Made>();
  const tools = describedTools(dialogue);
  const thinks = effort !== 'none';
  return {
    messages: [
      ...(system ? [{ role: 'system', content: system }] : []),
      ...messages.map((message) => messageOf(message, made)),
      ...(prefill === undefined ? [] : [{ role: 'assistant', content: prefill }]),
    ],
    add_generation_prompt: prefill === undefined,
    continue_final_message: prefill !== undefined,
    ...(tools.length > 0 && {
      tools,
      // A named tool is the only one given. llama.cpp would read its name as `auto`.
      tool_choice: mustCall(dialogue) ? 'required' : 'auto',
      // Left out, it is what the template can take back.
      ...(callsOnce(dialogue) && { parallel_tool_calls: false }),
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
  body: ChatFields,
  request: ChatRequest,
  signal?: AbortSignal,
): Promise<Answer> {
  const reply = new Reply(request);
  const take = (data: string): boolean => {
    if (data === END_OF_STREAM || reply.isOver) return true;
    const next = chunk.safeParse(parseJson(data)).data;
    if (next) reply.add(next);
    return next !== undefined;
  };
  const json = { ...body, stream: true, stream_options: { ...body.stream_options, include_usage: true } };
  await stream(endpoint, ROUTE, json, take, signal, () => reply.isOver);
  return reply.end();
}

/** As `askChat`, but unstreamed, since a stream has no chunk for a token that a parser holds back. `more` is also read of the answer. */
export async function askWhole<More extends object>(
  endpoint: Endpoint,
  { stream_options, ...body }: ChatFields,
  request: ChatRequest,
  more: z.ZodType<More>,
  signal?: AbortSignal,
): Promise<[Answer, More]> {
  const reply = new Reply(request);
  const both = z
    .unknown()
    .transform((whole) => ({ usual: whole, own: whole }))
    .pipe(z.object({ usual: chunk, own: more }));
  const { usual, own } = await call(endpoint, ROUTE, body, both, signal);
  reply.add(usual);
  return [reply.end(), own];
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

/** `made` gathers the calls by the application's ids. Mistral's templates take only ids of nine letters and digits. */
function messageOf(message: Message, made: Map<string, Made>): object {
  if (message.role === 'user') return message;
  if (message.role === 'tool') return { ...message, ...made.get(message.tool_call_id) };
  const { role, content, reasoning, tool_calls = [] } = message;
  const calls = tool_calls.map(({ id, ...called }) => {
    const tool_call_id = /^[a-z\d]{9}$/i.test(id) ? id : hash('sha256', id).slice(0, 9);
    made.set(id, { tool_call_id, name: called.name });
    return { id: tool_call_id, type: 'function', function: called };
  });
  return {
    role,
    content,
    ...(reasoning && { reasoning_content: reasoning, reasoning }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

/** Gathers chunks. What `onDelta` gets adds up to what `end` returns. */
class Reply {
  /** Nothing more that the engine writes is wanted. */
  isOver = false;
  private reasoning = '';
  private unwanted = 0;
  private readonly text: StoppedText;
  /** By the engine's index. */
  private readonly calls = new Map<number, ToolCall & { index: number }>();
  private finish: string | undefined;
  private counts: Pick<Answer, 'input_tokens' | 'output_tokens' | 'cached_tokens'> | undefined;

  constructor(private readonly request: ChatRequest) {
    const { params, end_tokens, model } = request;
    // Some parsers pass the token that ended a reply on as text.
    const ends = [...params.stopping_words, ...end_tokens, ...(model.eos_token ? [model.eos_token] : [])];
    this.text = new StoppedText(ends, (text) => this.say({ text }));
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
    const { content, reasoning_content, reasoning, tool_calls } = choice?.message ?? choice?.delta ?? {};
    const thought = reasoning_content ?? reasoning;
    if (thought) {
      this.reasoning += thought;
      this.say({ reasoning: thought });
    }
    if (content && mustCall(this.request.dialogue)) this.unwanted += content.length;
    else if (content) this.text.add(content);
    // After an end token only the counts are still to come.
    this.isOver ||= this.request.params.stopping_words.includes(this.text.word ?? '');
    this.isOver ||= this.unwanted > MOST_CHARACTERS_BEFORE_A_CALL && this.calls.size === 0 && !tool_calls?.length;
    for (const [place, { index, function: called }] of (tool_calls ?? []).entries()) {
      if (!this.isOver) this.addCall(index ?? place, called?.name ?? '', called?.arguments ?? '');
    }
  }

  end(): Answer {
    // An engine that is shutting down ends its replies with `abort`, and a 200.
    if (!this.isOver && (!this.counts || !this.finish || this.finish === 'abort')) throw brokenOff();
    const finish_reason = this.finish === 'length' && !this.isOver ? 'length' : 'stop';
    for (const [index, made] of this.calls) {
      if (!made.arguments && finish_reason === 'stop') this.addCall(index, '', '{}');
    }
    return {
      text: this.text.end(),
      finish_reason,
      stopping_word: this.text.word,
      ...(this.counts ?? { input_tokens: this.request.prompt.length, output_tokens: 0, cached_tokens: 0 }),
      reasoning: this.reasoning || undefined,
      tool_calls: [...this.calls.values()].map(({ index, ...made }) => made),
    };
  }

  private addCall(theirs: number, name: string, piece: string): void {
    const known = this.calls.get(theirs);
    if (known) {
      known.arguments += piece;
      if (piece) this.say({ tool_call: { index: known.index, arguments: piece } });
    } else if (this.calls.size > 0 && callsOnce(this.request.dialogue)) {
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
