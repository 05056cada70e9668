import type { Winner } from '../../domain/arena/outcomes.js';
import { userSays, type Conversation } from '../../domain/inference/chat.js';
import { answering, chat } from '../chat.js';
import { predict } from '../predict.js';
import type { ServedModel, Serving } from '../served.js';

export type PairJudgement = { winner: Winner } | { skipped: string };

const ANSWER_TOKENS = 8;
const FIRST_LABEL = 'Reply A:';
/** A lower-case "a" is a word, and so is "A" before one. */
const CHOICE = /^\W*(?:[Rr]eply |[Aa]nswer:? )?\W*(A(?! (?!is\b)[a-z])|B|[Tt]ie|TIE)\b/;

/** Which of two replies a model prefers. The order in which they are given does not matter. */
export async function judgePair(
  serving: Serving,
  judge: ServedModel,
  conversation: Conversation,
  [a, b]: [string, string],
  signal: AbortSignal,
): Promise<PairJudgement> {
  if (a === b) return { winner: 'tie' };
  if (!a || !b) return { winner: a ? 'model_a' : 'model_b' };
  if (judge.model.scoring) {
    // It reads each alone, so there is no order to swap.
    const [first, second] = await predict(serving, judge, [a, b].map(answering(conversation)), { signal });
    return {
      winner: first!.reward === second!.reward ? 'tie' : first!.reward! > second!.reward! ? 'model_a' : 'model_b',
    };
  }

  const choices: string[] = [];
  for (const replies of [
    [a, b],
    [b, a],
  ]) {
    const generation_params = { ...judge.generation_params, temperature: 0, best_of: 1, stopping_words: [] };
    generation_params.max_output_tokens = Math.min(ANSWER_TOKENS, generation_params.max_output_tokens);
    const answer = await chat(serving, { ...judge, generation_params }, questionOn(conversation, replies), { signal });
    if (!answer.model_input.includes(FIRST_LABEL))
      return { skipped: "The replies do not fit the judge's max_input_tokens" };
    const choice = CHOICE.exec(answer.text)?.[1];
    if (!choice) return { skipped: `The judge answered ${JSON.stringify(answer.text)}, and not A, B or Tie` };
    choices.push(choice);
  }
  // A judge that follows the position and not the reply gives a tie.
  return { winner: choices.join('') === 'AB' ? 'model_a' : choices.join('') === 'BA' ? 'model_b' : 'tie' };
}

/** In two messages, so that truncation takes the conversation before the replies. */
function questionOn({ memory, prompt, bot_name, chat_history }: Conversation, [first, second]: string[]): Conversation {
  const transcript = [memory, prompt, ...chat_history.map(({ sender, message }) => `${sender}: ${message}`)];
  return userSays(
    `Here is a conversation.\n\n${transcript.filter(Boolean).join('\n')}`,
    `${FIRST_LABEL}\n${first}\n\nReply B:\n${second}\n\nWhich is the better next message from ${bot_name}? ` +
      'Judge how well it fits and how much it helps, not its length. Answer with one word: A, B or Tie.',
  );
}
