import { z } from 'zod';
import { longList } from '../../parsing/fields.js';
import { MAX_HISTORY, name } from '../chat.js';
import { generationParams } from '../generation.js';
import { jsonSchema, MAX_TOOLS, reasoningEffort, toolName } from './chat.js';
import { ignored, only, openAiObject, sampling, stickyKey, text, topLogprobs } from './fields.js';

export const LOGPROBS = 'message.output_text.logprobs';
export const ENCRYPTED_REASONING = 'reasoning.encrypted_content';

const part = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.literal(['input_text', 'output_text', 'summary_text', 'reasoning_text', 'text']), text }),
    z.object({ type: z.literal('refusal'), refusal: text }),
  ],
  'must be input_text or output_text. Images, audio and files are not supported',
);
const parts = longList(z.array(part).max(100)).transform((given) =>
  given.map((each) => (each.type === 'refusal' ? each.refusal : each.text)).join('\n'),
);
const content = z.union([text, parts], 'must be a text, or a list of text parts');

// Applications send items back with whatever they added to them, so an item may have fields that are unknown.
const message = z.object({
  type: z.literal('message'),
  role: z.enum(['system', 'developer', 'user', 'assistant']),
  content,
});
const call = z.object({ type: z.literal('function_call'), call_id: name, name: toolName, arguments: text });
const result = z.object({ type: z.literal('function_call_output'), call_id: name, output: content });
const reasoning = z.object({
  type: z.literal('reasoning'),
  summary: parts.nullish(),
  content: parts.nullish(),
  encrypted_content: z.string().nullish(),
});
const reference = z.object({ type: z.literal('item_reference'), id: z.string() });

/** What a response may hold. */
export const answeredItem = z.discriminatedUnion('type', [message, call, reasoning]);
export type Item = z.output<typeof answeredItem | typeof result>;

/** A message and a reference may leave their type out. */
function withType(given: unknown): unknown {
  if (typeof given !== 'object' || given === null || (given as { type?: unknown }).type) return given;
  return { ...given, type: 'id' in given && !('role' in given) ? 'item_reference' : 'message' };
}

const item = z.preprocess(
  withType,
  z.discriminatedUnion(
    'type',
    [message, call, result, reasoning, reference],
    'must be message, function_call, function_call_output or reasoning. Other kinds of item are not supported',
  ),
);
export type GivenItem = z.output<typeof item>;

const tool = z.discriminatedUnion(
  'type',
  [
    z.object({
      type: z.literal('function'),
      name: toolName,
      description: text.nullish(),
      parameters: jsonSchema.nullish(),
      strict: z.boolean().nullish(),
      defer_loading: only([false]),
      allowed_callers: only([['direct']]),
    }),
  ],
  'must be function. Slipway runs no tools itself, such as web search, and takes no custom ones',
);

const named = z.object({ type: z.literal('function'), name: toolName });
const toolChoice = z.union(
  [
    z.enum(['auto', 'none', 'required']),
    z.discriminatedUnion(
      'type',
      [
        named,
        z.object({
          type: z.literal('allowed_tools'),
          mode: z.enum(['auto', 'required']).default('auto'),
          tools: longList(z.array(named).max(MAX_TOOLS)),
        }),
      ],
      'must be function or allowed_tools',
    ),
  ],
  'must be auto, none, required, or {"type": "function", "name": NAME}',
);

const format = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.literal(['text', 'json_object']) }),
    z.object({
      type: z.literal('json_schema'),
      name: name.optional(),
      description: text.nullish(),
      schema: jsonSchema,
      strict: z.boolean().nullish(),
    }),
  ],
  'must be text, json_object or json_schema',
);

/** The rest belong to tools and images, which no response here has. */
const includable = z.enum([
  LOGPROBS,
  ENCRYPTED_REASONING,
  'file_search_call.results',
  'web_search_call.results',
  'web_search_call.action.sources',
  'code_interpreter_call.outputs',
  'computer_call_output.output.image_url',
  'message.input_image.image_url',
]);

const sendAll = only([], 'Slipway stores no responses, so send the whole conversation in input');

export const responseRequest = openAiObject({
  ...sampling.omit({ n: true, candidates: true }).shape,
  input: z.union([text, longList(z.array(item).min(1).max(MAX_HISTORY))], 'must be a text, or a list of items'),
  instructions: text.nullish(),
  max_output_tokens: generationParams.shape.max_output_tokens.nullish(),
  tools: longList(z.array(tool).max(MAX_TOOLS)).nullish(),
  tool_choice: toolChoice.nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  text: openAiObject({ format: format.nullish(), verbosity: only(['medium']) }).nullish(),
  reasoning: openAiObject({
    effort: reasoningEffort.nullish(),
    summary: ignored,
    generate_summary: ignored,
    context: only(['auto']),
    mode: only(['standard']),
  }).nullish(),
  include: longList(z.array(includable).max(100)).nullish(),
  top_logprobs: topLogprobs.nullish(),
  truncation: z.enum(['auto', 'disabled']).nullish().describe("Default: the submission's"),
  metadata: ignored,
  store: ignored,
  service_tier: ignored,
  safety_identifier: stickyKey,
  prompt_cache_key: ignored,
  prompt_cache_retention: ignored,
  prompt_cache_options: z.object({ prewarm: only([false]) }).nullish(),
  // It counts only the tools that OpenAI runs itself.
  max_tool_calls: ignored,
  previous_response_id: sendAll,
  conversation: sendAll,
  background: only([false], 'Slipway stores no responses, so wait for the answer or stream it'),
  prompt: only([], 'Slipway stores no prompts, so send the text in instructions'),
  context_management: only([[]], 'Use truncation: auto'),
});
export type ResponseRequest = z.output<typeof responseRequest>;
