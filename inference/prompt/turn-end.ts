import { patternOf } from '../../domain/checkpoint/tokenizer/special-tokens.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Formatter } from '../../domain/inference/formatter.js';
import type { ModelFacts } from '../../domain/checkpoint/inspection.js';
import { formatOf } from './format.js';
import { compileJinja } from './jinja.js';
import type { ServedModel } from '../served.js';
import { FILLER, gapsOf, spellingsOf } from './turn-gaps.js';

/** How a formatter ends the bot's turn: with a token, or else with plain text. */
interface TurnEnd {
  token?: string;
  text?: string;
}

/** A trainer may have added it as an ordinary token, or not at all. */
const MARKER = /^\s*(<[^<>\s]{2,60}>|\[[^[\]\s]{2,60}\])/;
/** Less may be a reply's own punctuation. */
const SHORTEST_TEXT = 4;
const LONGEST_TEXT = 200;

/** Learnt as the model is served, so that a record of any age has them. */
const learnt = new WeakMap<ModelFacts, { formatter: Formatter; special: RegExp; tokens: string[]; text?: string }>();

/** Besides the checkpoint's own: the end of a turn, and each special token with which a stopping word begins. */
export function endTokensOf(served: ServedModel): string[] {
  const { special, tokens } = endsOf(served);
  const asked = served.generation_params.stopping_words.flatMap((word) => {
    const found = special.exec(word.trimStart());
    return found?.index === 0 ? found[0] : [];
  });
  return [...new Set([...(served.model.end_tokens ?? []), ...tokens, ...asked])].filter(
    (token) => token !== served.model.eos_token,
  );
}

/** For a chat: under a chat template whose turns are plain text, what opens the user's next one stops the reply. */
export function withTurnText(served: ServedModel): ServedModel {
  const { text } = endsOf(served);
  if (!text) return served;
  const stopping_words = [...served.generation_params.stopping_words, text];
  return { ...served, generation_params: { ...served.generation_params, stopping_words } };
}

function endsOf({ model, formatter }: ServedModel): NonNullable<ReturnType<typeof learnt.get>> {
  const known = learnt.get(model);
  if (known?.formatter === formatter) return known;
  const special = new RegExp(patternOf(spellingsOf(model)), 'u');
  const own = model.chat_template ? turnEndOf('chat_template', model, special) : {};
  const used = formatter === 'chat_template' ? own : turnEndOf(formatter, model, special);
  const ends = { formatter, special, tokens: [own.token ?? [], used.token ?? []].flat(), text: used.text };
  learnt.set(model, ends);
  return ends;
}

function turnEndOf(formatter: Formatter, model: ModelFacts, special: RegExp): TurnEnd {
  const within = formatter === 'chat_template' ? afterReasoning(model) : '';
  const tokenIn = (text = ''): string | undefined =>
    [MARKER.exec(text)?.[1], ...(text.match(new RegExp(special, 'gu')) ?? [])].find(
      (token) => token && !within.includes(token),
    );
  try {
    const format = formatOf(formatter, model, 'score');
    // What closes the last turn is what a trainer taught it to write.
    const closing = tokenIn(gapsOf(format.render, 2)?.at(-1));
    if (closing || formatter !== 'chat_template') return { token: closing };
    const between = gapsOf(format.render, 3)?.at(-2) ?? '';
    const token = tokenIn(between);
    if (token || special.test(between) || between.trim().length < SHORTEST_TEXT) return { token };
    return { text: between.trimEnd().slice(0, LONGEST_TEXT) };
  } catch (error) {
    // A template that fails is why a submitter chooses another formatter.
    if (error instanceof Refusal) return {};
    throw error;
  }
}

/** What the template writes between a reply's reasoning and its answer. Some close both with the same token. */
function afterReasoning({ chat_template }: ModelFacts): string {
  const reply = { role: 'assistant', content: FILLER, reasoning_content: FILLER, reasoning: FILLER, thinking: FILLER };
  const values = { messages: [{ role: 'user', content: 'Hi' }, reply], bos_token: '', eos_token: '' };
  try {
    return compileJinja(chat_template ?? '')(values)
      .split(FILLER)
      .slice(1, -1)
      .join('');
  } catch {
    // It wants its messages in another form, and so has none of these fields.
    return '';
  }
}
