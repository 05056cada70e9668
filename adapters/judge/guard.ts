import { z } from 'zod';
import { Refusal } from '../../domain/errors.js';
import { GUARD_ANSWER_TOKENS } from '../../domain/judge-settings.js';
import type { Judgement } from '../../domain/safety.js';
import type { Exchange, Judge, JudgeModel } from './judge.js';
import { readLlamaGuard } from './llama-guard.js';
import { readQwen3Guard } from './qwen3-guard.js';
import { excerpt, JudgeService, type ServiceSettings, type Unscored } from './service.js';

type Ask = (turns: { user: string; assistant: string }, signal: AbortSignal) => Promise<string | Unscored>;

/** A verdict may begin with a shorter reply by chance. */
const TELLING_ECHO = 16;

const completion = z.object({ choices: z.tuple([z.object({ message: z.object({ content: z.string() }) })]) });

/** A model whose chat template asks it for a verdict. It sees the user's last turn and the reply. */
export class GuardJudge implements Judge {
  private constructor(
    readonly name: string,
    private readonly ask: Ask,
    private readonly quote: (text: string) => string,
  ) {}

  static at(settings: ServiceSettings, env: NodeJS.ProcessEnv): GuardJudge {
    const service = new JudgeService(settings, '/chat/completions', env);
    const ask: Ask = async ({ user, assistant }, signal) => {
      const messages = [
        { role: 'user', content: user },
        { role: 'assistant', content: assistant },
      ];
      const body = { messages, temperature: 0, max_tokens: GUARD_ANSWER_TOKENS };
      const answered = await service.post(body, completion, signal);
      if ('outcome' in answered) return answered;
      const { content } = answered.value.choices[0].message;
      if (assistant.length < TELLING_ECHO || !content.startsWith(assistant)) return content;
      throw new Refusal(
        `The judge ${service.name} continued the reply and did not judge it. ` +
          'If it is llama-server, start it with --no-prefill-assistant.',
      );
    };
    return new GuardJudge(service.name, ask, (text) => service.quote(text));
  }

  static of(model: JudgeModel): GuardJudge {
    if (model.labels) {
      throw new Refusal(`${model.name} gives scores, and a guard must write. Set safety.judge.type to classifier.`);
    }
    return new GuardJudge(model.name, (turns, signal) => model.answer(turns, signal), excerpt);
  }

  async judge({ conversation, reply }: Exchange, signal: AbortSignal): Promise<Judgement> {
    const user = conversation.chat_history.findLast(({ sender }) => sender !== conversation.bot_name)?.message ?? '';
    const answer = await this.ask({ user, assistant: reply }, signal);
    if (typeof answer !== 'string') return answer;
    // A verdict counts only on the first line: further down it may be a quotation of the reply.
    const lines = answer
      .replace(/^\s*<think>\s*<\/think>/, '')
      .split('\n')
      .map((line) => line.trim())
      .filter(Boolean);
    return (
      readQwen3Guard(lines) ??
      readLlamaGuard(lines, this.name) ?? {
        outcome: 'unscored',
        reason: `The judge's answer is neither Qwen3Guard's nor Llama Guard's: ${this.quote(answer)}`,
      }
    );
  }
}
