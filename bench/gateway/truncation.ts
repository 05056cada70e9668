import type { Conversation } from '../../domain/inference/chat.js';
import { resolveFormatter } from '../../domain/inference/formatter.js';
import { formatOf } from '../../inference/prompt/format.js';
import { freshConversation } from '../../inference/latency/fresh-conversation.js';
import { endpointOf, forFormatted, tokenizerOf } from '../../inference/served.js';
import { fitInput } from '../../inference/prompt/truncate.js';
import { CHAT_TEMPLATE } from '../../jobs/tiny-checkpoint/tokenizer.js';
import { serveCheckpoint } from '../../test/profile/served.js';
import { makeCheckpoint } from '../../test/support/checkpoints.js';
import { median, repeat, type Figure } from '../figures.js';

const MESSAGES = 1000;
const BUDGET = 1024;
const RUNS = 21;
const FORMATTERS = [
  ['chat_template', 'chat template'],
  ['pygmalion', 'by character'],
] as const;

/** How long it takes to fit a long history, when a real llama-server counts the tokens. */
export async function* truncation(home: string): AsyncGenerator<Figure> {
  const { where, serving, stop } = await serveCheckpoint(home, await makeCheckpoint(home));
  try {
    for (const [choice, label] of FORMATTERS) {
      const model = { ...where.served.model, chat_template: CHAT_TEMPLATE };
      const served = { ...where.served, model, formatter: resolveFormatter(choice, true) };
      const format = await formatOf(served.formatter, model);
      const tokenizer = forFormatted(tokenizerOf(serving, served, await endpointOf(serving, served)), served);
      const times = await repeat(RUNS, async () => {
        const conversation = longConversation();
        const began = performance.now();
        const { text, tokens } = await fitInput(conversation, format, tokenizer, BUDGET);
        const took = performance.now() - began;
        const hasNewest = text.includes(conversation.chat_history.at(-1)!.message);
        if (!hasNewest || tokens.length > BUDGET || tokens.length < BUDGET * 0.85)
          throw new Error(`The history was fitted badly, in ${tokens.length} tokens: ${text}`);
        return took;
      });
      const name = `truncating 1,000 messages, ${label}`;
      yield { name: `${name}: median`, samples: [median(times)], unit: 'ms', atMost: 20 };
      yield { name: `${name}: slowest`, samples: [Math.max(...times)], unit: 'ms' };
    }
  } finally {
    await stop();
  }
}

function longConversation(): Conversation {
  // No message has as many as 20 words.
  const { chat_history, ...rest } = freshConversation(MESSAGES * 20);
  return { ...rest, chat_history: chat_history.slice(-MESSAGES) };
}
