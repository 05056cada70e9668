import { z } from 'zod';
import { longList } from '../../parsing/fields.js';
import { MAX_HISTORY, name, PLAIN_SCENE } from '../chat.js';
import { generationParams } from '../generation.js';
import { ignored, only, openAiObject, sampling, stickyKey, text, topLogprobs } from './fields.js';

export const MAX_TOOLS = 128;

const part = z.union([
  z.object({ type: z.literal('text'), text }).transform((given) => given.text),
  z.object({ type: z.literal('refusal'), refusal: text }).transform(({ refusal }) => refusal),
]);
const content = z.union(
  [text, longList(z.array(part).max(100)).transform((parts) => parts.join('\n'))],
  'must be a text, or a list of text parts. Images, audio and files are not supported',
);

export const toolName = z.string().regex(/^[\w.:-]{1,128}$/, 'must be up to 128 letters, digits, or any of _ - . :');
export const jsonSchema = z.record(z.string(), z.unknown());

const toolCall = z.object({
  id: name,
  type: z.literal('function').nullish(),
  function: z.object({ name: toolName, arguments: text }),
});

// Applications send a reply back with whatever they added to it, so a message may have fields that are unknown.
const message = z.discriminatedUnion('role', [
  z.object({ role: z.literal(['system', 'developer']), content }),
  z.object({ role: z.literal('user'), content, name: name.nullish() }),
  z.object({
    role: z.literal('assistant'),
    content: content.nullish(),
    refusal: text.nullish(),
    reasoning_content: text.nullish(),
    reasoning: text.nullish(),
    tool_calls: longList(z.array(toolCall).max(MAX_TOOLS)).nullish(),
    function_call: only([], 'Use tool_calls'),
    audio: only([]),
  }),
  z.object({ role: z.literal('tool'), content, tool_call_id: name }),
]);

const tool = openAiObject({
  type: z.literal('function', 'must be function. Other kinds of tool are not supported'),
  cache_control: ignored,
  function: openAiObject({
    name: toolName,
    description: text.nullish(),
    parameters: jsonSchema.nullish(),
    strict: z.boolean().nullish(),
  }),
});

const toolChoice = z.union(
  [
    z.enum(['auto', 'none', 'required']),
    z.object({ type: z.literal('function'), function: z.object({ name: toolName }) }),
  ],
  'must be auto, none, required, or {"type": "function", "function": {"name": NAME}}',
);

const responseFormat = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text') }),
  z.object({ type: z.literal('json_object'), schema: jsonSchema.nullish() }),
  z.object({
    type: z.literal('json_schema'),
    json_schema: openAiObject({
      type: ignored,
      name: ignored,
      strict: ignored,
      description: text.nullish(),
      schema: jsonSchema.nullish(),
    }),
  }),
]);

export const reasoningEffort = z.enum(['none', 'minimal', 'low', 'medium', 'high', 'xhigh']);

const maxTokens = generationParams.shape.max_output_tokens.nullish();
const useResponseFormat = only([], 'Use response_format with a JSON schema, which may be an enum or have a pattern');

export const chatCompletionRequest = openAiObject({
  ...sampling.shape,
  messages: longList(z.array(message).min(1).max(MAX_HISTORY)),
  max_tokens: maxTokens,
  max_completion_tokens: maxTokens,
  tools: longList(z.array(tool).max(MAX_TOOLS)).nullish(),
  tool_choice: toolChoice.nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  response_format: responseFormat.nullish(),
  logprobs: z.boolean().nullish(),
  top_logprobs: topLogprobs.nullish(),
  reasoning_effort: reasoningEffort.nullish(),
  chat_template_kwargs: openAiObject({ enable_thinking: z.boolean().nullish() }).nullish(),
  continue_final_message: z.boolean().nullish().describe("Default: true if the last message is the assistant's"),
  add_generation_prompt: z.boolean().nullish().describe('The opposite of continue_final_message'),
  bot_name: name.default(PLAIN_SCENE.bot_name).describe("For a formatter's templates"),
  user_name: name.default(PLAIN_SCENE.user_name),
  metadata: ignored,
  store: ignored,
  service_tier: ignored,
  safety_identifier: stickyKey,
  prompt_cache_key: ignored,
  prompt_cache_retention: ignored,
  prompt_cache_options: ignored,
  prediction: ignored,
  modalities: only([['text']]),
  verbosity: only(['medium']),
  functions: only([[]], 'Use tools'),
  function_call: only(['none'], 'Use tool_choice'),
  guided_choice: useResponseFormat,
  guided_json: useResponseFormat,
  guided_regex: useResponseFormat,
  structured_outputs: useResponseFormat,
  grammar: useResponseFormat,
});
export type ChatCompletionRequest = z.output<typeof chatCompletionRequest>;
