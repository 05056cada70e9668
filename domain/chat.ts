import { z } from 'zod';

const text = z.string().max(100_000);
const name = z.string().min(1).max(200);

export const conversation = z.strictObject({
  memory: text.default('').describe("Who the bot is; a chat template's system message"),
  prompt: text.default('').describe('The scene, set before the history'),
  bot_name: name.default('Assistant'),
  user_name: name.default('User'),
  chat_history: z
    .array(z.strictObject({ sender: name.describe('The bot, if equal to bot_name'), message: text }))
    .max(10_000),
});
export type Conversation = z.output<typeof conversation>;
export type ConversationInput = z.input<typeof conversation>;

export const chatReply = z.object({ model_input: z.string(), model_output: z.string(), model_name: z.string() });
export type ChatReply = z.output<typeof chatReply>;
