import { patternOf } from '../../domain/checkpoint/tokenizer/special-tokens.js';
import type { Formatter } from '../../domain/inference/formatter.js';
import type { ModelFacts } from '../../domain/checkpoint/inspection.js';
import { formatOf } from './format.js';
import { renderJinja, TemplateFault } from './jinja.js';
import type { ServedModel } from '../served.js';
import { FILLER, gapsIn, probeOf, spellingsOf } from './turn-gaps.js';

/** How a formatter ends the bot's turn: with a token, or else with plain text. */
interface TurnEnd {
  token?: string;
  text?: string;
}

interface Ends {
  special: RegExp;
  tokens: string[];
  text?: string;
}

/** A trainer may have added it as an ordinary token, or not at all. */
const MARKER = /^\s*(<[^<>\s]{2,60}>|\[[^[\]\s]{2,60}\])/;
/** Less may be a reply's own punctuation. */
const SHORTEST_TEXT = 4;
const LONGEST_TEXT = 200;

/** Learnt as the model is served, so that a record of any age has them. */
const learnt = new WeakMap<ModelFacts, { formatter: Formatter; ends: Promise<Ends> }>();

/** Besides the checkpoint's own: the end of a turn, and each special token with which a stopping word begins. */
export async function endTokensOf(served: ServedModel): Promise<string[]> {
  const { special, tokens } = await endsOf(served);
  const asked = served.generation_params.stopping_words.flatMap((word) => {
    const found = special.exec(word.trimStart());
    return found?.index === 0 ? found[0] : [];
  });
  return [...new Set([...(served.model.end_tokens ?? []), ...tokens, ...asked])].filter(
    (token) => token !== served.model.eos_token,
  );
}

/** For a chat: under a chat template whose turns are plain text, what opens the user's next one stops the reply. */
export async function withTurnText(served: ServedModel): Promise<ServedModel> {
  const { text } = await endsOf(served);
  if (!text) return served;
  const stopping_words = [...served.generation_params.stopping_words, text];
  return { ...served, generation_params: { ...served.generation_params, stopping_words } };
}

function endsOf({ model, formatter }: ServedModel): Promise<Ends> {
  const known = learnt.get(model);
  if (known?.formatter === formatter) return known.ends;
  const ends = learn(formatter, model);
  learnt.set(model, { formatter, ends });
  ends.catch(() => learnt.delete(model));
  return ends;
}

async function learn(formatter: Formatter, model: ModelFacts): Promise<Ends> {
  const special = new RegExp(patternOf(spellingsOf(model)), 'u');
  const failed = (error: unknown): TurnEnd => {
    // A template that fails is why a submitter chooses another formatter. One in use may only have met a busy machine.
    if (error instanceof TemplateFault && (!error.isFinal || formatter !== 'chat_template')) return {};
    throw error;
  };
  const own = model.chat_template ? await turnEndOf('chat_template', model, special).catch(failed) : {};
  const used = formatter === 'chat_template' ? own : await turnEndOf(formatter, model, special);
  return { special, tokens: [own.token ?? [], used.token ?? []].flat(), text: used.text };
}

async function turnEndOf(formatter: Formatter, model: ModelFacts, special: RegExp): Promise<TurnEnd> {
  const format = await formatOf(formatter, model, 'score');
  const within = formatter === 'chat_template' ? await afterReasoning(model) : '';
  const tokenIn = (text = ''): string | undefined =>
    [MARKER.exec(text)?.[1], ...(text.match(new RegExp(special, 'gu')) ?? [])].find(
      (token) => token && !within.includes(token),
    );
  const gapsOf = async (turns: number): Promise<string[]> => gapsIn(await format.render(probeOf(turns)), turns) ?? [];
  // What closes the last turn is what a trainer taught it to write.
  const closing = tokenIn((await gapsOf(2)).at(-1));
  if (closing || formatter !== 'chat_template') return { token: closing };
  const between = (await gapsOf(3)).at(-2) ?? '';
  const token = tokenIn(between);
  if (token || special.test(between) || between.trim().length < SHORTEST_TEXT) return { token };
  return { text: between.trimEnd().slice(0, LONGEST_TEXT) };
}

/** What the template writes between a reply's reasoning and its answer. Some close both with the same token. */
async function afterReasoning(model: ModelFacts): Promise<string> {
  const reply = { role: 'assistant', content: FILLER, reasoning_content: FILLER, reasoning: FILLER, thinking: FILLER };
  const values = { messages: [{ role: 'user', content: 'Hi' }, reply], bos_token: '', eos_token: '' };
  try {
    return (await renderJinja(model, values)).split(FILLER).slice(1, -1).join('');
  } catch (error) {
    // It wants its messages in another form, and so has none of these fields.
    if (error instanceof TemplateFault) return '';
    throw error;
  }
}
