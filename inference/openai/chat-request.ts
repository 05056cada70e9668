import type { Dialogue, JsonSchema, Message } from '../../domain/inference/dialogue.js';
import type { ChatCompletionRequest } from '../../domain/inference/openai/chat.js';
import { Refusal } from '../../domain/support/errors.js';
import type { RespondOptions } from '../dialogue/options.js';
import { conversationIn, type Asker } from '../gateway/affinity.js';
import { optionsOf } from './sampling.js';

export function dialogueOf(request: ChatCompletionRequest): Dialogue {
  const { tools, tool_choice, parallel_tool_calls } = request;
  const system: string[] = [];
  const messages: Message[] = [];
  // A name matters only where it tells users apart, and templates do not write it.
  const speakers = new Set(request.messages.flatMap((given) => (given.role === 'user' && given.name) || []));
  for (const given of request.messages) {
    if (given.role === 'assistant') {
      messages.push({
        role: 'assistant',
        content: given.content ?? given.refusal ?? '',
        reasoning: given.reasoning_content ?? given.reasoning ?? undefined,
        tool_calls: given.tool_calls?.map(({ id, function: called }) => ({ id, ...called })),
      });
    } else if (given.role === 'user') {
      const label = given.name && speakers.size > 1 ? `${given.name}: ` : '';
      messages.push({ role: 'user', content: label + given.content });
    } else if (given.role === 'tool') messages.push(given);
    else system.push(given.content);
  }
  const prefill = continuesLast(request) ? messages.pop()!.content : undefined;
  return {
    system: system.join('\n\n'),
    messages,
    prefill: prefill || undefined,
    tools: (tools ?? []).map(({ function: { name, description, parameters, strict } }) => ({
      name,
      strict: strict ?? undefined,
      description: description ?? undefined,
      parameters: parameters ?? { type: 'object', properties: {} },
    })),
    tool_choice: typeof tool_choice === 'string' ? tool_choice : (tool_choice?.function ?? 'auto'),
    parallel_tool_calls: parallel_tool_calls ?? true,
    reasoning_effort: effortOf(request),
  };
}

export function askerOf({ user, safety_identifier, messages }: ChatCompletionRequest): Asker {
  const conversation = (): ReturnType<typeof conversationIn> =>
    conversationIn(messages.map(({ role, content }) => ({ role, text: content ?? '' })));
  return { user: user ?? safety_identifier, conversation };
}

export function respondOptionsOf(request: ChatCompletionRequest): RespondOptions {
  const { bot_name, user_name, logprobs, top_logprobs } = request;
  if (bot_name === user_name) throw new Refusal('bot_name and user_name must differ.');
  if (top_logprobs && !logprobs) throw new Refusal('top_logprobs needs logprobs: true.');
  return {
    ...optionsOf(request),
    names: { bot_name, user_name },
    max_tokens: request.max_completion_tokens ?? request.max_tokens ?? undefined,
    stop: request.stop ?? undefined,
    json_schema: schemaOf(request),
    top_logprobs: logprobs ? (top_logprobs ?? 0) : undefined,
  };
}

function continuesLast({ messages, continue_final_message, add_generation_prompt }: ChatCompletionRequest): boolean {
  const last = messages.at(-1)!;
  const canContinue = last.role === 'assistant' && !last.tool_calls?.length;
  if (typeof add_generation_prompt === 'boolean' && add_generation_prompt === continue_final_message) {
    throw new Refusal('continue_final_message and add_generation_prompt are opposites. Send only one.');
  }
  const asked = continue_final_message ?? (typeof add_generation_prompt === 'boolean' ? !add_generation_prompt : null);
  if (asked && !canContinue) throw new Refusal("Only an assistant's message with no tool calls can be continued.");
  return asked ?? canContinue;
}

function effortOf({ reasoning_effort, chat_template_kwargs }: ChatCompletionRequest): Dialogue['reasoning_effort'] {
  const thinks = chat_template_kwargs?.enable_thinking;
  if (thinks === false) return 'none';
  return reasoning_effort ?? (thinks ? 'medium' : undefined);
}

function schemaOf({ response_format: format }: ChatCompletionRequest): JsonSchema | undefined {
  if (!format || format.type === 'text') return undefined;
  const { schema, description } = format.type === 'json_schema' ? format.json_schema : { ...format, description: '' };
  return { ...(description && { description }), ...(schema ?? { type: 'object' }) };
}
