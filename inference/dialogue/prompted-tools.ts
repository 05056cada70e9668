// Tools for a model whose chat template or formatter knows none. They are described in the system message, and calls and results are
// written into the turns as text, in the form that SmolLM2 was trained on.
import { z } from 'zod';
import { EngineError, type Answer } from '../../adapters/engine/engine.js';
import { specialTokenEscaper } from '../../domain/checkpoint/tokenizer/special-tokens.js';
import {
  callableTools,
  callsOnce,
  describedTools,
  mustCall,
  newCallId,
  usesTools,
  type Dialogue,
  type JsonSchema,
  type Message,
  type ToolCall,
} from '../../domain/inference/dialogue.js';
import { parseJson } from '../../domain/parsing/json.js';
import type { Replies, SampleOptions, Writer } from './options.js';

const CALL_OPENING = '<tool_call>';
/** Without a limit, a small model may add calls until the context is full. */
const MOST_CALLS = 16;

const unmarked = specialTokenEscaper([CALL_OPENING, '</tool_call>', '<tool_response>', '</tool_response>']);
const calls = z.array(z.object({ name: z.string(), arguments: z.unknown() }));

/** `write` gives the text. From the point where the model opens a call, `constrained` goes on under a grammar. */
export function withPromptedTools(write: Writer, constrained: Writer): Writer {
  return async (dialogue, given) => {
    const plain = withToolsSpelled(dialogue);
    if (callableTools(dialogue).length === 0) return write(plain, given);
    const options = { ...given, keepsSystem: true };
    const callsAfter = async (text: string, more: Partial<SampleOptions>): Promise<Replies> => {
      const prefill = (dialogue.prefill ?? '') + text + CALL_OPENING;
      const forCalls = { json_schema: callsSchemaOf(dialogue), stop: [], top_logprobs: undefined, onDelta: undefined };
      const replies = await constrained({ ...plain, prefill }, { ...options, ...more, ...forCalls });
      const candidates = replies.candidates.map((each) => ({ ...each, text: '', tool_calls: callsIn(each) }));
      for (const [index, call] of candidates[0]!.tool_calls.entries())
        given.onDelta?.({ tool_call: { index, ...call } });
      return { ...replies, candidates };
    };
    if (mustCall(dialogue)) return callsAfter('', {});

    const thenCalls = async (said: Answer): Promise<Answer> => {
      if (said.stopping_word !== CALL_OPENING) return said;
      const max_tokens = given.max_tokens && given.max_tokens - said.output_tokens;
      if (max_tokens !== undefined && max_tokens < 1) return { ...said, finish_reason: 'length' };
      const { candidates } = await callsAfter(said.text, { count: 1, max_tokens, takesLess: true });
      const { tool_calls, finish_reason, output_tokens } = candidates[0]!;
      return { ...said, tool_calls, finish_reason, output_tokens: said.output_tokens + output_tokens };
    };
    const replies = await write(plain, { ...options, stop: [...(given.stop ?? []), CALL_OPENING] });
    return { ...replies, candidates: await Promise.all(replies.candidates.map(thenCalls)) };
  };
}

/** The same dialogue with no tools, calls or results but in its texts. */
export function withToolsSpelled(dialogue: Dialogue): Dialogue {
  if (!usesTools(dialogue)) return dialogue;
  const messages: Message[] = [];
  for (const [index, given] of dialogue.messages.entries()) {
    const content = spelled(given);
    // The results of calls that were made together are one turn.
    if (given.role === 'tool' && dialogue.messages[index - 1]?.role === 'tool')
      messages.at(-1)!.content += `\n${content}`;
    else messages.push({ role: given.role === 'assistant' ? given.role : 'user', content });
  }
  const system = [dialogue.system, instructionOf(dialogue)].filter(Boolean).join('\n\n');
  return { ...dialogue, system, messages, tools: [], tool_choice: 'auto' };
}

export function withCalls(text: string, made: ToolCall[] = []): string {
  if (made.length === 0) return text;
  const list = made.map(({ name, arguments: given }) => `{"name": "${name}", "arguments": ${given || '{}'}}`);
  return `${text}${CALL_OPENING}[${unmarked(list.join(', '))}]</tool_call>`;
}

/** What follows `CALL_OPENING`. */
function callsSchemaOf(dialogue: Dialogue): JsonSchema {
  const anyOf = callableTools(dialogue).map(({ name, parameters }, index) => ({
    type: 'object',
    properties: { name: { const: name }, arguments: rooted(parameters, `#/$defs/tool${index}`) },
    required: ['name', 'arguments'],
    additionalProperties: false,
  }));
  const $defs = Object.fromEntries(anyOf.map(({ properties }, index) => [`tool${index}`, properties.arguments]));
  return { type: 'array', minItems: 1, maxItems: callsOnce(dialogue) ? 1 : MOST_CALLS, items: { anyOf }, $defs };
}

/** None if the list was cut short. */
function callsIn({ text, finish_reason }: Answer): ToolCall[] {
  const made = calls.safeParse(parseJson(text)).data;
  if (!made && finish_reason !== 'length')
    throw new EngineError('the engine did not hold the reply to a list of calls', false);
  return (made ?? []).map(({ name, arguments: given }) => ({
    id: newCallId(),
    name,
    arguments: JSON.stringify(given),
  }));
}

function spelled(message: Message): string {
  const content = unmarked(message.content);
  if (message.role === 'tool') return `<tool_response>${content}</tool_response>`;
  return message.role === 'assistant' ? withCalls(content, message.tool_calls) : content;
}

function instructionOf(dialogue: Dialogue): string {
  const tools = describedTools(dialogue);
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
