import { promptTokens } from '../chat.js';
import { sample } from '../generate.js';
import { endpointOf, tokenizerOf, type ServedModel, type Serving } from '../served.js';

/** Repeating what it has just read is among the first things that a language model learns, and needs no knowledge. */
const TEXT = 'Our neighbour keeps seven brown horses behind that little white house near the old river bridge';
const WORDS = TEXT.split(' ');
const WORDS_GIVEN = 4;
const FEWEST_LETTERS = 3;
const MOST_TOKENS_A_WORD = 2;
/** The first may be no more than a space. */
const ANSWER_TOKENS = 2;

/** Shows the model a sentence twice, and then asks for it word by word. Says how many words it got right. */
export async function copyWords(
  serving: Serving,
  served: ServedModel,
  signal: AbortSignal,
): Promise<{ asked: number; right: number } | { skipped: string }> {
  const endpoint = await endpointOf(serving, served);
  const tokenize = tokenizerOf(serving, served, endpoint, signal);
  const tokens = await tokenize(TEXT, false);
  if (tokens.length > MOST_TOKENS_A_WORD * WORDS.length) {
    return { skipped: 'Its vocabulary lacks everyday English words, so it may never have learnt any' };
  }
  const { max_input_tokens, max_output_tokens } = served.generation_params;
  const generation_params = {
    ...served.generation_params,
    temperature: 0,
    presence_penalty: 0,
    frequency_penalty: 0,
    stopping_words: [],
    max_output_tokens: ANSWER_TOKENS,
  };
  const asked = WORDS.length - WORDS_GIVEN;
  let right = 0;
  for (let given = WORDS_GIVEN; given < WORDS.length; given++) {
    const prompt = await promptTokens(tokenize, served, `${TEXT}. ${TEXT}. ${WORDS.slice(0, given).join(' ')}`);
    if (prompt.length + ANSWER_TOKENS > max_input_tokens + max_output_tokens) {
      return { skipped: 'Its max_input_tokens leaves no room for the text' };
    }
    const [reply] = await sample(serving, { ...served, generation_params }, endpoint, prompt, 1, { signal });
    const [said = ''] = reply!.text.trim().split(/\W/);
    if (said.length >= FEWEST_LETTERS && WORDS[given]!.startsWith(said)) right++;
  }
  return { asked, right };
}
