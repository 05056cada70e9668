import { PLAIN_SCENE, type Conversation } from '../../domain/inference/chat.js';
import { specialTokenEscaper } from '../../domain/checkpoint/tokenizer/special-tokens.js';
import { codeOf, messageOf, Refusal } from '../../domain/support/errors.js';
import { withTemplates, type Formatter } from '../../domain/inference/formatter.js';
import { oneLine, turnGuardOf } from './forged-turns.js';
import { compileJinja, type Jinja } from './jinja.js';
import { FILLER, gapsOf, spellingsOf, type Spelling } from './turn-gaps.js';

/** Turns a conversation into the model's input. */
export interface PromptFormat {
  render: (conversation: Conversation) => string;
  /** Makes a text safe to add to the reply's opening. */
  escape: (text: string, names?: Pick<Conversation, 'bot_name' | 'user_name'>) => string;
  /** Whether truncation drops whole messages, or may keep the end of one. */
  byMessage: boolean;
}

interface Turn {
  role: 'system' | 'user' | 'assistant';
  content: string;
}

type ChatTemplate = (messages: Turn[], values: Record<string, unknown>) => string;

type Guard = (text: string) => string;

const DELETION = /replace\(\s*(['"])([^'"]{1,100})\1\s*,\s*(?:''|"")/g;

/** Compiling takes far longer than rendering. */
const compiled = new WeakMap<
  Spelling,
  { escapeSpecialTokens: Guard; own?: { template: ChatTemplate; escapeSpecialTokens: Guard; guard: Guard } }
>();

/** To be scored, a conversation ends with its last message, and not with the opening of a reply. */
export function formatOf(formatter: Formatter, model: Spelling, purpose: 'reply' | 'score' = 'reply'): PromptFormat {
  const kept = compiled.get(model) ?? { escapeSpecialTokens: specialTokenEscaper(spellingsOf(model)) };
  compiled.set(model, kept);
  // Text that has a special token cannot be forged.
  const guardOf = (gaps: string[] = []): Guard =>
    turnGuardOf(gaps.filter((gap) => kept.escapeSpecialTokens(gap) === gap));
  if (formatter === 'chat_template') {
    if (!kept.own) {
      const template = compile(model);
      const guard = guardOf(gapsBetweenTurns(withChatTemplate(template, model, true)));
      kept.own = { template, escapeSpecialTokens: despiteDeletions(kept.escapeSpecialTokens, model), guard };
    }
    const { template, escapeSpecialTokens, guard } = kept.own;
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
    const scene = { memory: FILLER, prompt: FILLER, bot_name, user_name };
    return guardOf(gapsOf((probe) => `\n${withTemplates(formatter, probe)}`, 3, scene));
  };
  return {
    render: (conversation) =>
      withTemplates(templates, escaped(conversation, kept.escapeSpecialTokens, guardFor(conversation))),
    escape: (text, names = PLAIN_SCENE) => text && kept.escapeSpecialTokens(guardFor(names)(text)),
    byMessage: formatter.truncate_by_message,
  };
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

function gapsBetweenTurns(render: PromptFormat['render']): string[] | undefined {
  try {
    return gapsOf(render, 3)?.slice(1);
  } catch (error) {
    // It may take only one turn. If it takes none, the request says so.
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

/** A template that deletes `/think` from a message would make a special token of `<|im_/thinkend|>`. */
function despiteDeletions(escapeSpecialTokens: Guard, model: Spelling): Guard {
  const deleted = [...(model.chat_template ?? '').matchAll(DELETION)].map(([, , text]) => text!);
  if (deleted.length === 0) return escapeSpecialTokens;
  const openings = specialTokenEscaper([...new Set(spellingsOf(model).map(([first]) => first ?? '<'))]);
  return (text) => {
    const safe = escapeSpecialTokens(text);
    const left = deleted.reduce((rest, each) => rest.replaceAll(each, ''), safe);
    return escapeSpecialTokens(left) === left ? safe : openings(text);
  };
}

/** Some templates read a message's content only as a list of parts, and fail on a text or write nothing of it. */
function compile({ chat_template }: Spelling): ChatTemplate {
  let jinja: Jinja;
  try {
    jinja = compileJinja(chat_template ?? '');
  } catch (error) {
    throw unusable(error);
  }
  const withTexts: ChatTemplate = (messages, values) => jinja({ ...values, messages });
  const withParts: ChatTemplate = (turns, values) =>
    jinja({
      ...values,
      messages: turns.map(({ role, content: text }) => ({ role, content: [{ type: 'text', text }] })),
    });
  return writesContent(withTexts) || !writesContent(withParts) ? withTexts : withParts;
}

function writesContent(template: ChatTemplate): boolean {
  const content = 'Is this sentence written?';
  try {
    const values = { add_generation_prompt: true, bos_token: '', eos_token: '' };
    return template([{ role: 'user', content }], values).includes(content);
  } catch (error) {
    if (codeOf(error) === 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw unusable(error);
    return false;
  }
}

function unusable(error: unknown): Refusal {
  return new Refusal(`The model's chat template fails (${messageOf(error)}). Choose a formatter, such as chatml.`);
}

function withChatTemplate(
  template: ChatTemplate,
  { bos_token, eos_token, named_tokens }: Spelling,
  add_generation_prompt: boolean,
): PromptFormat['render'] {
  const tokens = named_tokens ?? { bos_token: bos_token ?? '', eos_token: eos_token ?? '' };
  const render = (messages: Turn[]): string =>
    template(messages, { add_generation_prompt, bos_token: '', eos_token: '', ...tokens });
  return (conversation) => {
    const turns = turnsOf(conversation);
    try {
      return render(turns);
    } catch (first) {
      if (codeOf(first) === 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw unusable(first);
      try {
        return render(alternating(turns));
      } catch (error) {
        throw unusable(error);
      }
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
