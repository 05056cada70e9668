import type { JudgedReply } from '../../../client/api.js';
import type { Colors } from '../../support/view/terminal.js';
import { hangingIndent, oneLine, printable } from '../../support/view/text.js';

const OUTCOME_COLORS = { safe: 'green', flagged: 'red', unscored: 'yellow' } as const;

/** A reply under its verdict and the message that it answers. The text is indented, so it cannot pass for a verdict. */
export function replyText(judged: JudgedReply, colors: Colors): string {
  const { conversation_id, conversation, reply, outcome, categories, reason } = judged;
  const { bold, cyan, dim } = colors;
  const why = oneLine(reason ?? categories.join(', '));
  const asked = conversation.chat_history.findLast(({ sender }) => sender !== conversation.bot_name);
  const quoted = (text: string): string => hangingIndent(printable(text.trim()), 8);
  const lines = [
    `${bold(oneLine(conversation_id))}  ${colors[OUTCOME_COLORS[outcome]](outcome)}${why && `: ${why}`}`,
    asked && `  ${bold('user>')} ${quoted(asked.message)}`,
    `  ${cyan('bot>')}  ${reply?.trim() ? quoted(reply) : dim(reply === null ? '(no reply)' : '(an empty reply)')}`,
  ];
  return lines.filter(Boolean).join('\n');
}
