import type { ChatReply, ChatRequest } from '../../domain/inference/chat.js';
import { chat } from '../chat.js';
import type { Serving } from '../served.js';
import type { Work } from './gateway.js';
import { withOverrides } from './overrides.js';

/** For `/models/{id}/chat`. The pieces that `onText` gets add up to the reply, also when that is chosen among several. */
export function chatWork(serving: Serving, request: ChatRequest, onText?: (text: string) => void): Work<ChatReply> {
  const { generation_params, candidates: wantsCandidates, seed, stream, preview, ...conversation } = request;
  return async (served, signal, id) => {
    const model = withOverrides(served, generation_params);
    const reply = await chat(serving, model, conversation, { signal, seed, onText });
    const { model_input, text, truncated, finish_reason, candidates } = reply;
    if (candidates.length > 1 && text) onText?.(text);
    return {
      model_input,
      model_output: text,
      model_name: id,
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
