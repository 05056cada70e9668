import { PLAIN_SCENE, type Conversation } from '../../domain/inference/chat.js';
import type { Dialogue } from '../../domain/inference/dialogue.js';
import { lengthsOf } from '../../domain/inference/lengths.js';
import { sample } from '../generate.js';
import { formatOf, type PromptFormat } from '../prompt/format.js';
import { fitInput, type ModelInput } from '../prompt/truncate.js';
import { endpointOf, forFormatted, tokenizerOf, type ServedModel, type Serving } from '../served.js';
import { fitDialogue } from './fit.js';
import { limitedTo } from './limits.js';
import type { Replies, SampleOptions } from './options.js';

/** Slipway writes the prompt, and the engine gets tokens. The dialogue has no tools. */
export async function byFormatter(
  serving: Serving,
  served: ServedModel,
  dialogue: Dialogue,
  options: SampleOptions,
): Promise<Replies> {
  const { count, names, keepsSystem, onDelta, signal } = options;
  const endpoint = await endpointOf(serving, served);
  const tokenizer = forFormatted(tokenizerOf(serving, served, endpoint, signal), served);
  const lengths = lengthsOf(served);
  const plain = await formatOf(served.formatter, served.model);
  const format = dialogue.prefill ? opened(plain, plain.escape(dialogue.prefill, names), served) : plain;
  const encode = async (part: Dialogue): Promise<Omit<ModelInput, 'truncated'>> => {
    const text = await format.render(conversationOf(part, names));
    return { text, tokens: await tokenizer.input(text) };
  };
  const { text, tokens, truncated } =
    lengths.cuts_history && !keepsSystem
      ? await fitInput(conversationOf(dialogue, names), format, tokenizer, lengths.input)
      : await fitDialogue(dialogue, lengths, encode);

  const limited = await limitedTo(served, tokens.length, options);
  const onText = onDelta && ((piece: string) => onDelta({ text: piece }));
  const candidates = await sample(serving, limited, endpoint, tokens, count, { ...options, onText });
  return { model_input: text, truncated, candidates };
}

export function conversationOf(
  { system, messages }: Dialogue,
  { bot_name, user_name }: Pick<Conversation, 'bot_name' | 'user_name'> = PLAIN_SCENE,
): Conversation {
  const chat_history = messages.map(({ role, content }) => ({
    sender: role === 'assistant' ? bot_name : user_name,
    message: content,
  }));
  return { memory: system, prompt: '', bot_name, user_name, chat_history };
}

/** The format, with the reply begun. */
export function opened(format: PromptFormat, opening: string, { formatter }: ServedModel): PromptFormat {
  const space =
    formatter !== 'chat_template' && /\S$/.test(formatter.response_template) && /^\S/.test(opening) ? ' ' : '';
  return { ...format, render: async (conversation) => (await format.render(conversation)) + space + opening };
}
