import { userSays } from '../../domain/inference/chat.js';
import type { GenerationParams } from '../../domain/inference/generation.js';
import { TURN_CHECK_SEED, type TurnCheck } from '../../domain/checkpoint/verification.js';
import { PromptTooLong } from '../../domain/inference/lengths.js';
import { chat, type Reply } from '../chat.js';
import type { ServedModel, Serving } from '../served.js';

const QUESTIONS = ['Answer in one word: what colour is snow?', 'Hi', 'What is 2 + 2? Give only the number.'];
/** Whatever the submission's own limit, which a wordy model may well reach. */
const MOST_TOKENS = 512;
const FEWEST_TOKENS = 32;
const DRAWS = 4;

/** Asks questions that need a word or two, until the model ends a reply by itself. */
export async function endsTurn(
  serving: Serving,
  served: ServedModel,
  { isTooSmallToBeCoherent, signal }: { isTooSmallToBeCoherent: boolean; signal: AbortSignal },
): Promise<Pick<TurnCheck, 'passed' | 'asked' | 'tokens'> | { skipped: string }> {
  const room = served.generation_params.max_input_tokens + served.generation_params.max_output_tokens;
  const tokens = Math.min(MOST_TOKENS, Math.floor(room / 2));
  const noRoom = { skipped: 'Its token limits leave no room for a whole answer' };
  if (tokens < FEWEST_TOKENS) return noRoom;
  const ask = (message: string, given: Partial<GenerationParams>, draw = 0): Promise<Reply> => {
    const plain = { top_p: 1, top_k: 40, min_p: 0, presence_penalty: 0, frequency_penalty: 0, best_of: 1 };
    const generation_params = { ...served.generation_params, ...plain, max_input_tokens: room - tokens, ...given };
    const options = { signal, whole: true, seed: TURN_CHECK_SEED + draw };
    return chat(serving, { ...served, generation_params }, userSays(message), options);
  };
  /** Random weights begin each reply with another token. */
  const babbles = async (): Promise<boolean> => {
    const openings = new Set<string>();
    for (let draw = 0; draw < DRAWS; draw++) {
      const { text } = await ask(QUESTIONS[0]!, { temperature: 1, max_output_tokens: 1 }, draw);
      if (openings.add(text).size > 1 || text.includes('\ufffd')) return true;
    }
    return false;
  };

  try {
    if (isTooSmallToBeCoherent && (await babbles())) return { skipped: 'It is a toy that babbles, with nothing wrong' };
    for (const [index, question] of QUESTIONS.entries()) {
      const { finish_reason } = await ask(question, { temperature: 0, max_output_tokens: tokens });
      if (finish_reason === 'stop') return { passed: true, asked: index + 1, tokens };
    }
    return { passed: false, asked: QUESTIONS.length, tokens };
  } catch (error) {
    if (error instanceof PromptTooLong) return noRoom;
    throw error;
  }
}
