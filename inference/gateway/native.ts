import type { ChatReply, ChatRequest } from '../../domain/inference/chat.js';
import { chat } from '../chat.js';
import { spentOn } from '../openai/sampling.js';
import type { Serving } from '../served.js';
import { conversationIn, type Asker } from './affinity.js';
import type { Work } from './router.js';
import { withOverrides } from './overrides.js';

/** For `/models/{id}/chat`. The pieces that `onText` gets add up to the reply, also when that is chosen among several. */
export function chatWork(serving: Serving, request: ChatRequest, onText?: (text: string) => void): Work<ChatReply> {
  const { generation_params, candidates: wantsCandidates, seed, stream, preview, user, ...conversation } = request;
  return async (served, signal, receipt) => {
    const model = withOverrides(served, generation_params);
    const reply = await chat(serving, model, conversation, { signal, seed, onText });
    const { model_input, text, truncated, finish_reason, candidates } = reply;
    if (candidates.length > 1 && text) onText?.(text);
    receipt.spend(spentOn([candidates]));
    return {
      response_id: receipt.responseId('chat-'),
      model_input,
      model_output: text,
      model_name: receipt.model,
      truncated,
      finish_reason,
      input_tokens: reply.input_tokens,
      output_tokens: reply.output_tokens,
      ...(wantsCandidates && {
        candidates: candidates.map((each) => ({ model_output: each.text, score: each.score ?? null })),
      }),
    };
  };
}

export function nativeAskerOf({ user, chat_history, bot_name }: ChatRequest): Asker {
  const roleOf = (sender: string): string => (sender === bot_name ? 'assistant' : 'user');
  return {
    user,
    conversation: () =>
      conversationIn(chat_history.map(({ sender, message }) => ({ role: roleOf(sender), text: message }))),
  };
}
