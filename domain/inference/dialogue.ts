// A chat as applications hold one, whichever protocol brought it.

export type JsonSchema = Record<string, unknown>;

export interface Tool {
  name: string;
  description?: string;
  parameters: JsonSchema;
  /** A call whose arguments do not fit `parameters` fails the request. */
  strict?: boolean;
}

export interface ToolCall {
  id: string;
  name: string;
  /** A JSON object, as text. */
  arguments: string;
}

export type Message =
  | { role: 'user'; content: string }
  | { role: 'assistant'; content: string; reasoning?: string; tool_calls?: ToolCall[] }
  | { role: 'tool'; content: string; tool_call_id: string };

export interface Dialogue {
  system: string;
  messages: Message[];
  /** The start of the reply, which the model goes on from. It is no part of the answer. */
  prefill?: string;
  tools: Tool[];
  tool_choice: 'auto' | 'none' | 'required' | { name: string };
  parallel_tool_calls: boolean;
  /** For a reasoning model. `none` asks it not to think. */
  reasoning_effort?: string;
}

/** What a request asks of the sampler, beyond a submission's `generation_params`. */
export interface Steering {
  /** The reply is JSON that fits this. */
  json_schema?: JsonSchema;
  /** By token id. */
  logit_bias?: Record<string, number>;
  /** Give each token's log probability, and those of this many likeliest tokens. */
  top_logprobs?: number;
}

export interface ScoredToken {
  token: string;
  bytes: number[] | null;
  /** The model's own, before any bias, grammar or sampler. */
  logprob: number;
}

export interface TokenLogprob extends ScoredToken {
  top_logprobs: ScoredToken[];
}

/** A piece of a reply. A call's first piece has its id and name, and the `arguments` of all its pieces add up. */
export interface Delta {
  text?: string;
  reasoning?: string;
  tool_call?: Partial<ToolCall> & { index: number };
  logprobs?: TokenLogprob[];
}

export function mustCall({ tool_choice }: Dialogue): boolean {
  return tool_choice !== 'auto' && tool_choice !== 'none';
}

/** Those that the reply may call. */
export function callableTools({ tools, tool_choice }: Dialogue): Tool[] {
  if (tool_choice === 'none') return [];
  return typeof tool_choice === 'string' ? tools : tools.filter(({ name }) => name === tool_choice.name);
}

/** As chat templates and engines take them. */
export function describedTools(dialogue: Dialogue): object[] {
  return callableTools(dialogue).map(({ strict, ...tool }) => ({ type: 'function', function: tool }));
}

export function callsOnce({ parallel_tool_calls, tool_choice }: Dialogue): boolean {
  return !parallel_tool_calls || typeof tool_choice === 'object';
}

/** In the reply, or earlier. */
export function usesTools(dialogue: Dialogue): boolean {
  const hasCalls = (message: Message): boolean => message.role === 'assistant' && Boolean(message.tool_calls?.length);
  return callableTools(dialogue).length > 0 || dialogue.messages.some((each) => each.role === 'tool' || hasCalls(each));
}

/** Nine letters and digits, which is all that Mistral's templates take back. */
export function newCallId(): string {
  return crypto.randomUUID().replaceAll('-', '').slice(0, 9);
}
