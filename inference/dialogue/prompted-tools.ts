// Tools for a model whose formatter knows none. They are described in the system message, and calls and results are
// written into the turns as text, in the form that SmolLM2 was trained on.
import { z } from 'zod';
import { PLAIN_SCENE, type Conversation } from '../../domain/inference/chat.js';
import {
  callableTools,
  mustCall,
  newCallId,
  type Dialogue,
  type JsonSchema,
  type Message,
  type ToolCall,
} from '../../domain/inference/dialogue.js';
import { specialTokenEscaper } from '../../domain/checkpoint/tokenizer/special-tokens.js';
import { parseJson } from '../../domain/parsing/json.js';

export const CALL_OPENING = '<tool_call>';
/** Without a limit, a small model may add calls until the context is full. */
const MOST_CALLS = 16;

const unmarked = specialTokenEscaper([CALL_OPENING, '</tool_call>', '<tool_response>', '</tool_response>']);
const calls = z.array(z.object({ name: z.string(), arguments: z.unknown() }));

export function conversationOf(
  dialogue: Dialogue,
  { bot_name, user_name }: Pick<Conversation, 'bot_name' | 'user_name'> = PLAIN_SCENE,
): Conversation {
  const { system, messages, tools } = dialogue;
  const hasTools = tools.length > 0 || messages.some(({ role }) => role === 'tool');
  const chat_history: Conversation['chat_history'] = [];
  for (const [index, given] of messages.entries()) {
    const message = hasTools ? spelled(given) : given.content;
    // The results of calls that were made together are one turn.
    if (given.role === 'tool' && messages[index - 1]?.role === 'tool') chat_history.at(-1)!.message += `\n${message}`;
    else chat_history.push({ sender: given.role === 'assistant' ? bot_name : user_name, message });
  }
  const memory = [system, instructionOf(dialogue)].filter(Boolean).join('\n\n');
  return { memory, prompt: '', bot_name, user_name, chat_history };
}

export function withCalls(text: string, made: ToolCall[] = []): string {
  if (made.length === 0) return text;
  const list = made.map(({ name, arguments: given }) => `{"name": "${name}", "arguments": ${given || '{}'}}`);
  return `${text}${CALL_OPENING}[${unmarked(list.join(', '))}]</tool_call>`;
}

/** What follows `CALL_OPENING`. */
export function callsSchemaOf(dialogue: Dialogue): JsonSchema {
  const isSingle = !dialogue.parallel_tool_calls || typeof dialogue.tool_choice === 'object';
  const anyOf = callableTools(dialogue).map(({ name, parameters }, index) => ({
    type: 'object',
    properties: { name: { const: name }, arguments: rooted(parameters, `#/$defs/tool${index}`) },
    required: ['name', 'arguments'],
    additionalProperties: false,
  }));
  const $defs = Object.fromEntries(anyOf.map(({ properties }, index) => [`tool${index}`, properties.arguments]));
  return { type: 'array', minItems: 1, maxItems: isSingle ? 1 : MOST_CALLS, items: { anyOf }, $defs };
}

/** None if the list was cut short. */
export function callsIn(list: string): ToolCall[] {
  const made = calls.safeParse(parseJson(list)).data ?? [];
  return made.map(({ name, arguments: given }) => ({ id: newCallId(), name, arguments: JSON.stringify(given) }));
}

function spelled(message: Message): string {
  const content = unmarked(message.content);
  if (message.role === 'tool') return `<tool_response>${content}</tool_response>`;
  return message.role === 'assistant' ? withCalls(content, message.tool_calls) : content;
}

function instructionOf(dialogue: Dialogue): string {
  const tools = callableTools(dialogue).map((tool) => ({ type: 'function', function: tool }));
  if (tools.length === 0) return '';
  return [
    `You can call these tools:\n<tools>${unmarked(JSON.stringify(tools))}</tools>`,
    `To call tools, write:\n${CALL_OPENING}[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>`,
    mustCall(dialogue) ? 'Call a tool now.' : 'If no tool is needed, or you have its result, answer in plain words.',
  ].join('\n\n');
}

/** A schema's references start at its own root, so they have to follow it into another. */
function rooted(schema: JsonSchema, root: string): unknown {
  return JSON.parse(JSON.stringify(schema), (key, value: unknown) =>
    key === '$ref' && typeof value === 'string' ? value.replace(/^#/, root) : value,
  );
}
