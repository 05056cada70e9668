// What a chat template's source says about thinking before an answer.
import { Refusal } from '../support/errors.js';

const MARKS = /<\/?(\w+:)?think>|\[THINK\]|<\|channel\|?>|\breasoning_content\b|\benable_thinking\b/;
const SWITCH = /\benable_thinking\b|(?<![.'"])\bthinking is (not )?defined/;

export function mentionsThinking(template: string | null): boolean {
  return MARKS.test(template ?? '');
}

export function hasThinkingSwitch(template: string | null): boolean {
  return SWITCH.test(template ?? '');
}

/** `template` is null for a model whose replies have no thinking to part from them. */
export function refuseUnheededEffort(effort: string | undefined, template: string | null): void {
  const heeded = template === null ? ['none'] : ['medium', ...(hasThinkingSwitch(template) ? ['none'] : [])];
  const hasLevels = effort !== 'none' && /\breasoning_effort\b/.test(template ?? '');
  if (effort === undefined || hasLevels || heeded.includes(effort)) return;
  const why = template === null ? 'it does not think before it answers' : 'its chat template has no such setting';
  throw new Refusal(
    `reasoning_effort cannot be ${effort}, since ${why}. Leave it out, or send ${heeded.join(' or ')}.`,
  );
}
