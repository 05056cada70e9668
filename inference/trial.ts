import { chat, type ChatOptions } from './chat.js';
import { embed, encodeForEmbedding } from './embed.js';
import { freshConversation } from './latency/fresh-conversation.js';
import { predict } from './predict.js';
import { endpointOf, type ServedModel, type Serving } from './served.js';

/** One fresh request of the kind that the model's users send, with no prompt cache. Returns its lengths, in words. */
export async function trial(
  serving: Serving,
  served: ServedModel,
  options: Omit<ChatOptions, 'prompt_cache'>,
): Promise<string> {
  const conversation = freshConversation(options.input_tokens);
  if (served.model.kind === 'embedding') {
    const { input_tokens: budget = served.generation_params.max_input_tokens, signal } = options;
    const text = conversation.chat_history.map(({ message }) => message).join('\n');
    const { tokens } = (await encodeForEmbedding(serving, served, [text], { budget, signal }))[0]!;
    await embed(serving, served, await endpointOf(serving, served), [tokens], { signal });
    return `${tokens.length} tokens embedded`;
  }
  if (served.model.scoring) {
    const [prediction] = await predict(serving, served, [conversation], options);
    return `${prediction?.input_tokens} tokens scored`;
  }
  const reply = await chat(serving, served, conversation, { ...options, prompt_cache: false });
  const { candidates } = reply;
  const cached = Math.min(...candidates.map(({ cached_tokens }) => cached_tokens));
  const among = candidates.length > 1 ? `, the best of ${candidates.length}` : '';
  return `${reply.input_tokens} tokens in (${cached} cached), ${reply.output_tokens} out${among}`;
}
