import { PLAIN_SCENE, type Conversation } from '../../domain/inference/chat.js';
import type { ModelFacts } from '../../domain/checkpoint/inspection.js';

export type Spelling = Pick<
  ModelFacts,
  'chat_template' | 'bos_token' | 'eos_token' | 'special_tokens' | 'named_tokens'
>;

/** No template has this of its own, and no guard changes it. */
export const FILLER = '\ue000\ue001';

export function spellingsOf({ special_tokens, bos_token, eos_token }: Spelling): string[] {
  return [...special_tokens, bos_token ?? [], eos_token ?? []].flat();
}

/** A conversation of that many turns, the user's first, each of which is the filler. */
export function probeOf(turns: number, given: Partial<Conversation> = {}): Conversation {
  const scene = { ...PLAIN_SCENE, ...given };
  const chat_history = Array.from({ length: turns }, (_, index) => ({
    sender: index % 2 ? scene.bot_name : scene.user_name,
    message: FILLER,
  }));
  return { ...scene, chat_history };
}

/** A formatter's own text before, between and after the turns of such a probe. Undefined if it has left one out. */
export function gapsIn(rendered: string, turns: number): string[] | undefined {
  const gaps = rendered.split(FILLER);
  return gaps.length > turns ? gaps : undefined;
}
