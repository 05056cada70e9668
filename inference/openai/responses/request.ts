import { PLAIN_SCENE } from '../../../domain/inference/chat.js';
import { lengthsOf, REPLY_SHARE } from '../../../domain/inference/lengths.js';
import type { ChatCompletionRequest } from '../../../domain/inference/openai/chat.js';
import { LOGPROBS, type Item, type ResponseRequest } from '../../../domain/inference/openai/responses.js';
import { Refusal } from '../../../domain/support/errors.js';
import type { ServedModel } from '../../served.js';
import { resolved } from './references.js';

type ChatMessage = ChatCompletionRequest['messages'][number];

/** The chat that asks the same. */
export function asChat(request: ResponseRequest): ChatCompletionRequest {
  const { input, instructions, text, reasoning, include, top_logprobs, tools, tool_choice, ...same } = request;
  const format = text?.format;
  const messages =
    typeof input === 'string' ? [{ role: 'user' as const, content: input }] : messagesOf(resolved(input));
  return {
    ...same,
    ...toolsOf({ tools, tool_choice }),
    messages: instructions ? [{ role: 'system', content: instructions }, ...messages] : messages,
    continue_final_message: false,
    max_tokens: request.max_output_tokens,
    response_format: format?.type === 'json_schema' ? { type: format.type, json_schema: format } : format,
    reasoning_effort: reasoning?.effort,
    logprobs: Boolean(top_logprobs) || include?.includes(LOGPROBS),
    top_logprobs,
    bot_name: PLAIN_SCENE.bot_name,
    user_name: PLAIN_SCENE.user_name,
  };
}

/** The model, with the request's word on whether a long history is cut. */
export function truncatingAs(served: ServedModel, { truncation, max_output_tokens }: ResponseRequest): ServedModel {
  const own = lengthsOf(served);
  if (!truncation || own.cuts_history === (truncation === 'auto')) return served;
  const reply = Math.min(max_output_tokens ?? Math.ceil(own.context * REPLY_SHARE), own.output);
  const cuts_history = truncation === 'auto' && reply < own.context;
  const input = cuts_history ? Math.min(own.input, own.context - reply) : own.input;
  return { ...served, lengths: { ...own, input, cuts_history } };
}

/** The reasoning, text and calls of one turn are items side by side. */
function messagesOf(items: Item[]): ChatMessage[] {
  const messages: ChatMessage[] = [];
  const turnFor = (isCall: boolean): Extract<ChatMessage, { role: 'assistant' }> => {
    const last = messages.at(-1);
    if (last?.role === 'assistant' && (isCall || !last.content || last.tool_calls)) return last;
    const fresh = { role: 'assistant' as const };
    messages.push(fresh);
    return fresh;
  };
  for (const item of items) {
    if (item.type === 'function_call_output') {
      messages.push({ role: 'tool', content: item.output, tool_call_id: item.call_id });
    } else if (item.type === 'function_call') {
      const { call_id: id, name, arguments: given } = item;
      (turnFor(true).tool_calls ??= []).push({ id, function: { name, arguments: given } });
    } else if (item.type === 'reasoning') {
      const thought = item.content || item.summary;
      if (!thought) continue;
      const turn = turnFor(false);
      turn.reasoning_content = (turn.reasoning_content ?? '') + thought;
    } else if (item.role === 'assistant') {
      const turn = turnFor(false);
      turn.content = (turn.content ?? '') + item.content;
    } else messages.push({ role: item.role, content: item.content });
  }
  return messages;
}

function toolsOf({
  tools,
  tool_choice: choice,
}: Pick<ResponseRequest, 'tools' | 'tool_choice'>): Pick<ChatCompletionRequest, 'tools' | 'tool_choice'> {
  const all = (tools ?? []).map(({ type, ...described }) => ({ type, function: described }));
  if (!choice || typeof choice === 'string') return { tools: all, tool_choice: choice };
  if (choice.type === 'function') {
    return { tools: all, tool_choice: { type: 'function', function: { name: choice.name } } };
  }
  const allowed = [...new Set(choice.tools.map(({ name }) => name))].map((name) => {
    const tool = all.find((each) => each.function.name === name);
    if (!tool) throw new Refusal(`tool_choice allows ${name}, and tools does not have it.`);
    return tool;
  });
  return { tools: allowed, tool_choice: choice.mode };
}
