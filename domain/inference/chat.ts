import { z } from 'zod';
import { longList } from '../parsing/fields.js';
import { generationParams, MAX_BEST_OF } from './generation.js';

export const MAX_HISTORY = 10_000;
export const MAX_TEXT = 100_000;

const text = z.string().max(MAX_TEXT);
export const name = z.string().min(1).max(200);

export const turn = z.strictObject({ sender: name.describe('The bot, if equal to bot_name'), message: text });

/** A conversation's defaults: a user and an assistant, with no memory and no prompt. */
export const PLAIN_SCENE = { memory: '', prompt: '', bot_name: 'Assistant', user_name: 'User' };

export const conversation = z.strictObject({
  memory: text.default(PLAIN_SCENE.memory).describe("Who the bot is; a chat template's system message"),
  prompt: text.default(PLAIN_SCENE.prompt).describe('The scene, set before the history'),
  bot_name: name.default(PLAIN_SCENE.bot_name),
  user_name: name.default(PLAIN_SCENE.user_name),
  chat_history: longList(z.array(turn).max(MAX_HISTORY)),
});
export type Conversation = z.output<typeof conversation>;
export type ConversationInput = z.input<typeof conversation>;

/** What a user says, one message after another, in the plain scene. */
export function userSays(...messages: string[]): Conversation {
  return { ...PLAIN_SCENE, chat_history: messages.map((message) => ({ sender: PLAIN_SCENE.user_name, message })) };
}

export const seed = z
  .int()
  .min(0)
  .max(2 ** 31 - 1 - MAX_BEST_OF);

export const chatRequest = conversation.extend({
  generation_params: generationParams.partial().optional().describe("Over the submission's, and within its lengths"),
  seed: seed.optional(),
  user: name.optional().describe('Keeps one user with one model, where an alias splits its traffic'),
  candidates: z.boolean().optional().describe('Also give every sampled reply, with its score'),
  preview: z
    .boolean()
    .optional()
    .describe('For an admin, with the local runtime: a model that awaits only its latency check answers too'),
  stream: z.boolean().optional().describe('Server-sent events: {text} for each piece, and then {reply} or {error}'),
});
export type ChatRequest = z.output<typeof chatRequest>;
export type ChatInput = Omit<z.input<typeof chatRequest>, 'stream'>;

export const candidate = z.object({ model_output: z.string(), score: z.number().nullable() });

export const chatReply = z.object({
  response_id: z.string().describe('For /api/feedback'),
  model_input: z.string(),
  model_output: z.string(),
  model_name: z.string().describe("The submission's id, also when it was asked by an alias"),
  truncated: z.boolean().describe('Whether the conversation was cut to max_input_tokens'),
  finish_reason: z.enum(['stop', 'length']),
  input_tokens: z.int(),
  output_tokens: z.int(),
  candidates: z.array(candidate).optional().describe('Best first'),
});
export type ChatReply = z.output<typeof chatReply>;
