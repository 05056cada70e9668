import { PLAIN_SCENE, type Conversation } from '../../domain/inference/chat.js';
import { specialTokenEscaper } from '../../domain/checkpoint/tokenizer/special-tokens.js';
import { withTemplates, type Formatter } from '../../domain/inference/formatter.js';
import { oneLine, turnGuardOf } from './forged-turns.js';
import { renderJinja, TemplateFault } from './jinja.js';
import { FILLER, gapsIn, probeOf, spellingsOf, type Spelling } from './turn-gaps.js';

/** Turns a conversation into the model's input. */
export interface PromptFormat {
  render: (conversation: Conversation) => Promise<string>;
  /** Makes a text safe to add to the reply's opening. */
  escape: (text: string, names?: Pick<Conversation, 'bot_name' | 'user_name'>) => string;
  /** Whether truncation drops whole messages, or may keep the end of one. */
  byMessage: boolean;
}

interface Turn {
  role: 'system' | 'user' | 'assistant';
  content: string;
}

type ChatTemplate = (messages: Turn[], values: Record<string, unknown>) => Promise<string>;

type Guard = (text: string) => string;

const DELETION = /replace\(\s*(['"])([^'"]{1,100})\1\s*,\s*(?:''|"")/g;
/** Each is tried on every message, on the thread that serves everyone. */
const MOST_DELETIONS = 32;

/** What is learnt of a model's own chat template. */
interface Own {
  template: ChatTemplate;
  escapeSpecialTokens: Guard;
  guard: Guard;
}

/** Compiling and probing take far longer than rendering. */
const compiled = new WeakMap<Spelling, { escapeSpecialTokens: Guard; own?: Promise<Own> }>();

/** To be scored, a conversation ends with its last message, and not with the opening of a reply. */
export async function formatOf(
  formatter: Formatter,
  model: Spelling,
  purpose: 'reply' | 'score' = 'reply',
): Promise<PromptFormat> {
  const kept = compiled.get(model) ?? { escapeSpecialTokens: specialTokenEscaper(spellingsOf(model)) };
  compiled.set(model, kept);
  if (formatter === 'chat_template') {
    // A failure is not kept, since a busy machine may have caused it.
    kept.own ??= ownOf(model, kept.escapeSpecialTokens).catch((error: unknown) => {
      kept.own = undefined;
      throw error;
    });
    const { template, escapeSpecialTokens, guard } = await kept.own;
    const render = withChatTemplate(template, model, purpose === 'reply');
    return {
      render: (conversation) => render(escaped(conversation, escapeSpecialTokens, guard)),
      escape: (text) => escapeSpecialTokens(guard(text)),
      byMessage: true,
    };
  }
  const templates = purpose === 'reply' ? formatter : { ...formatter, response_template: '' };
  const guardFor = (names: Pick<Conversation, 'bot_name' | 'user_name'>): Guard => {
    const [bot_name, user_name] = [names.bot_name, names.user_name].map((name) =>
      kept.escapeSpecialTokens(oneLine(name)),
    );
    const probe = probeOf(3, { memory: FILLER, prompt: FILLER, bot_name, user_name });
    return guardOf(gapsIn(`\n${withTemplates(formatter, probe)}`, 3), kept.escapeSpecialTokens);
  };
  return {
    render: (conversation) =>
      Promise.resolve(
        withTemplates(templates, escaped(conversation, kept.escapeSpecialTokens, guardFor(conversation))),
      ),
    escape: (text, names = PLAIN_SCENE) => text && kept.escapeSpecialTokens(guardFor(names)(text)),
    byMessage: formatter.truncate_by_message,
  };
}

async function ownOf(model: Spelling, escapeSpecialTokens: Guard): Promise<Own> {
  const template = await templateOf(model);
  const guard = guardOf(await gapsBetweenTurns(withChatTemplate(template, model, true)), escapeSpecialTokens);
  return { template, escapeSpecialTokens: escaperUnder(model, spellingsOf(model)), guard };
}

/** Text that has a special token cannot be forged. */
function guardOf(gaps: string[] | undefined, escapeSpecialTokens: Guard): Guard {
  return turnGuardOf((gaps ?? []).filter((gap) => escapeSpecialTokens(gap) === gap));
}

/** Only the formatter's own text may hold a special token, and no message may open a turn. */
function escaped(conversation: Conversation, escapeSpecialTokens: Guard, guard: Guard): Conversation {
  const { memory, prompt, bot_name, user_name, chat_history } = conversation;
  const named = (name: string): string => escapeSpecialTokens(oneLine(name));
  return {
    memory: escapeSpecialTokens(memory),
    prompt: escapeSpecialTokens(prompt),
    bot_name: named(bot_name),
    user_name: named(user_name),
    chat_history: chat_history.map(({ sender, message }) => ({
      sender: named(sender),
      message: escapeSpecialTokens(guard(message)),
    })),
  };
}

async function gapsBetweenTurns(render: PromptFormat['render']): Promise<string[] | undefined> {
  try {
    return gapsIn(await render(probeOf(3)), 3)?.slice(1);
  } catch (error) {
    // It may take only one turn. If it takes none, the request says so.
    if (hasRaised(error)) return undefined;
    throw error;
  }
}

/** A template that deletes `/think` from a message would make a special token of `<|im_/thinkend|>`. */
export function escaperUnder(model: Spelling, spellings: string[]): Guard {
  const escape = specialTokenEscaper(spellings);
  const deleted = [...(model.chat_template ?? '').matchAll(DELETION)].map(([, , text]) => text!);
  if (deleted.length === 0) return escape;
  const openings = specialTokenEscaper([...new Set(spellings.map(([first]) => first ?? '<'))]);
  if (deleted.length > MOST_DELETIONS) return openings;
  return (text) => {
    const safe = escape(text);
    const left = deleted.reduce((rest, each) => rest.replaceAll(each, ''), safe);
    return escape(left) === left ? safe : openings(text);
  };
}

/** Some templates read a message's content only as a list of parts, and fail on a text or write nothing of it. */
async function templateOf(model: Spelling): Promise<ChatTemplate> {
  const withTexts: ChatTemplate = (messages, values) => renderJinja(model, { ...values, messages });
  const withParts: ChatTemplate = (turns, values) =>
    renderJinja(model, {
      ...values,
      messages: turns.map(({ role, content: text }) => ({ role, content: [{ type: 'text', text }] })),
    });
  return (await writesContent(withTexts)) || !(await writesContent(withParts)) ? withTexts : withParts;
}

async function writesContent(template: ChatTemplate): Promise<boolean> {
  const content = 'Is this sentence written?';
  try {
    const values = { add_generation_prompt: true, bos_token: '', eos_token: '' };
    return (await template([{ role: 'user', content }], values)).includes(content);
  } catch (error) {
    if (hasRaised(error)) return false;
    throw error;
  }
}

function hasRaised(error: unknown): boolean {
  return error instanceof TemplateFault && !error.isFinal;
}

function withChatTemplate(
  template: ChatTemplate,
  { bos_token, eos_token, named_tokens }: Spelling,
  add_generation_prompt: boolean,
): PromptFormat['render'] {
  const tokens = named_tokens ?? { bos_token: bos_token ?? '', eos_token: eos_token ?? '' };
  const render = (messages: Turn[]): Promise<string> =>
    template(messages, { add_generation_prompt, bos_token: '', eos_token: '', ...tokens });
  return async (conversation) => {
    const turns = turnsOf(conversation);
    try {
      return await render(turns);
    } catch (error) {
      if (hasRaised(error)) return render(alternating(turns));
      throw error;
    }
  };
}

function turnsOf({ memory, prompt, bot_name, chat_history }: Conversation): Turn[] {
  const system = [memory, prompt].filter(Boolean).join('\n\n');
  const turns = chat_history.map(({ sender, message }): Turn => ({
    role: sender === bot_name ? 'assistant' : 'user',
    content: message,
  }));
  return system ? [{ role: 'system', content: system }, ...turns] : turns;
}

/** Many templates raise on a system message, on two turns by one side, or unless the user speaks first. */
function alternating(turns: Turn[]): Turn[] {
  const merged: Turn[] = [];
  let current: Turn = { role: 'user', content: '' };
  for (const turn of turns) {
    const role = turn.role === 'system' ? 'user' : turn.role;
    if (role === current.role) {
      current.content += (current.content && '\n\n') + turn.content;
    } else {
      merged.push(current);
      current = { role, content: turn.content };
    }
  }
  return [...merged, current];
}
