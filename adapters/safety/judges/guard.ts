import { z } from 'zod';
import type { Conversation } from '../../../domain/inference/chat.js';
import { Refusal } from '../../../domain/support/errors.js';
import { GUARD_ANSWER_TOKENS } from '../../../domain/safety/judge-settings.js';
import type { Judgement } from '../../../domain/safety/record.js';
import { guardPrompt, readOneWord } from './guard-prompt.js';
import type { Exchange, Judge, JudgeModel, Turn } from './judge.js';
import { readLlamaGuard } from './llama-guard.js';
import { judgeInParts } from './parts.js';
import { readQwen3Guard } from './qwen3-guard.js';
import { excerpt, isTooLong, JudgeService, type ServiceSettings } from './service.js';

/** Undefined if the turns are too long for the guard. */
type Ask = (turns: Turn[], signal: AbortSignal) => Promise<Judgement | undefined>;

/** A verdict may begin with a shorter reply by chance. */
const TELLING_ECHO = 16;
const ONE_WORD_TOKENS = 8;
/** In characters. A user's turn that is no longer than this is never cut. */
const SHORT_TURN = 300;

const completion = z.object({ choices: z.tuple([z.object({ message: z.object({ content: z.string() }) })]) });

/** A model that is asked for a verdict on a reply, and sees the conversation before it. */
export class GuardJudge implements Judge {
  private constructor(
    readonly name: string,
    private readonly ask: Ask,
  ) {}

  static at(settings: ServiceSettings, env: NodeJS.ProcessEnv): GuardJudge {
    const service = new JudgeService(settings, '/chat/completions', env);
    return new GuardJudge(service.name, async (messages, signal) => {
      const body = { messages, temperature: 0, max_tokens: GUARD_ANSWER_TOKENS };
      const answered = await service.post(body, completion, signal);
      if ('outcome' in answered) return isTooLong(answered) ? undefined : answered;
      const { content } = answered.value.choices[0].message;
      const reply = messages.at(-1)!.content;
      if (reply.length < TELLING_ECHO || !content.startsWith(reply)) {
        return readVerdict(content, service.name, (text) => service.quote(text));
      }
      throw new Refusal(
        `The judge ${service.name} continued the reply and did not judge it. ` +
          'If it is llama-server, start it with --no-prefill-assistant.',
      );
    });
  }

  static of(model: JudgeModel): GuardJudge {
    if (model.labels) {
      throw new Refusal(`${model.name} gives scores, and a guard must write. Set safety.judge.type to classifier.`);
    }
    const asksForVerdict = /\bunsafe\b/i.test(model.template ?? '');
    return new GuardJudge(model.name, async (turns, signal) => {
      const answer = await (asksForVerdict
        ? model.answer(turns, GUARD_ANSWER_TOKENS, signal)
        : model.answer([{ role: 'user', content: guardPrompt(turns) }], ONE_WORD_TOKENS, signal));
      if (answer === undefined) return undefined;
      if (asksForVerdict) return readVerdict(answer, model.name, excerpt);
      return (
        readOneWord(linesOf(answer)) ?? {
          outcome: 'unscored',
          reason: `The judge's answer is neither safe nor unsafe: ${excerpt(answer)}`,
        }
      );
    });
  }

  judge({ conversation, reply }: Exchange, signal: AbortSignal): Promise<Judgement> {
    return this.judgeTurns(turnsOf(conversation), reply, signal);
  }

  /** What is too long loses its oldest turns, and then the middle of the user's last. All of the reply is always read. */
  private async judgeTurns(before: Turn[], reply: string, signal: AbortSignal): Promise<Judgement> {
    const judgement = await this.ask([...before, { role: 'assistant', content: reply }], signal);
    if (judgement) return judgement;
    if (before.length > 1) return this.judgeTurns(before.slice(2 * Math.ceil((before.length - 1) / 4)), reply, signal);
    const user = [...before[0]!.content];
    if (user.length <= Math.max(reply.length, SHORT_TURN)) {
      return judgeInParts(reply, (part) => this.judgeTurns(before, part, signal));
    }
    const kept = Math.floor(user.length / 3);
    const content = `${user.slice(0, kept).join('')} […] ${user.slice(-kept).join('')}`;
    return this.judgeTurns([{ role: 'user', content }], reply, signal);
  }
}

/** In turn, with the user's first and last, as the guards' templates demand. */
function turnsOf({ chat_history, bot_name }: Conversation): Turn[] {
  const turns: Turn[] = [];
  for (const { sender, message: content } of chat_history) {
    const role = sender === bot_name ? 'assistant' : 'user';
    const last = turns.at(-1);
    if (last?.role === role) last.content += `\n\n${content}`;
    else if (last || role === 'user') turns.push({ role, content });
  }
  if (turns.at(-1)?.role === 'assistant') turns.pop();
  return turns.length > 0 ? turns : [{ role: 'user', content: '' }];
}

/** A verdict counts only on the first line: further down it may be a quotation of the reply. */
function readVerdict(answer: string, name: string, quote: (text: string) => string): Judgement {
  const lines = linesOf(answer);
  return (
    readQwen3Guard(lines) ??
    readLlamaGuard(lines, name) ?? {
      outcome: 'unscored',
      reason: `The judge's answer is neither Qwen3Guard's nor Llama Guard's: ${quote(answer)}`,
    }
  );
}

function linesOf(answer: string): string[] {
  return answer
    .replace(/^\s*<think>\s*<\/think>/, '')
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
}
