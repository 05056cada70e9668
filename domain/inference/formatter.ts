import { z } from 'zod';
import type { Conversation } from './chat.js';
import { Refusal } from '../support/errors.js';
import { choice, onOrOff } from '../parsing/fields.js';
import { closestTo, MOST_FAULTS } from '../parsing/validate.js';

function template(...own: string[]): z.ZodString {
  const allowed = ['bot_name', 'user_name', ...own];
  return z
    .string()
    .max(10_000, { abort: true })
    .superRefine((text, context) => {
      for (const [placeholder, name = ''] of text.matchAll(/\{(\w+)\}/g)) {
        if (allowed.includes(name) || context.issues.length >= MOST_FAULTS) continue;
        const closest = closestTo(name, allowed);
        const hint = closest ? `Did you mean {${closest}}?` : `Use ${allowed.map((each) => `{${each}}`).join(', ')}.`;
        context.addIssue({ code: 'custom', message: `has the unknown placeholder ${placeholder}. ${hint}` });
      }
    });
}

const templates = z.strictObject({
  memory_template: template('memory'),
  prompt_template: template('prompt'),
  bot_template: template('message'),
  user_template: template('message'),
  response_template: template(),
  truncate_by_message: onOrOff.default(false),
});
export type Templates = z.output<typeof templates>;

const PRESETS = {
  pygmalion: {
    memory_template: "{bot_name}'s Persona: {memory}\n####\n",
    prompt_template: '{prompt}\n<START>\n',
    bot_template: '{bot_name}: {message}\n',
    user_template: '{user_name}: {message}\n',
    response_template: '{bot_name}:',
    truncate_by_message: false,
  },
  vicuna: {
    memory_template: '### Instruction:\n{memory}\n',
    prompt_template: '### Input:\n{prompt}\n',
    bot_template: '{bot_name}: {message}\n',
    user_template: '{user_name}: {message}\n',
    response_template: '### Response:\n{bot_name}:',
    truncate_by_message: false,
  },
  chatml: {
    memory_template: '<|im_start|>system\n{memory}<|im_end|>\n',
    prompt_template: '<|im_start|>user\n{prompt}<|im_end|>\n',
    bot_template: '<|im_start|>assistant\n{bot_name}: {message}<|im_end|>\n',
    user_template: '<|im_start|>user\n{user_name}: {message}<|im_end|>\n',
    response_template: '<|im_start|>assistant\n{bot_name}:',
    truncate_by_message: true,
  },
} satisfies Record<string, Templates>;

/** A misspelled placeholder has its own fault, which says more. */
const when = ({ issues }: z.core.ParsePayload): boolean => issues.length === 0;

/** Only for what is submitted: a stored formatter may lack these. */
const usableTemplates = templates.extend({
  bot_template: templates.shape.bot_template.refine((text) => text === '' || text.includes('{message}'), {
    when,
    error:
      "needs {message}, or the model's earlier replies are left out of the prompt. If they should be, leave it empty.",
  }),
  user_template: templates.shape.user_template.refine((text) => text.includes('{message}'), {
    when,
    error: "needs {message}, or the user's words are left out of the prompt.",
  }),
});

export const PRESET_NAMES = ['pygmalion', 'vicuna', 'chatml'] as const;

export const formatterChoice = z.union(
  [choice(['chat_template', ...PRESET_NAMES]), usableTemplates],
  'must be chat_template, pygmalion, vicuna, chatml, or the five templates',
);

/** `chat_template` is the model's own. */
export const formatter = z.union([z.literal('chat_template'), templates]);
export type Formatter = z.output<typeof formatter>;

export function resolveFormatter(chosen: z.output<typeof formatterChoice> | undefined, hasOwn: boolean): Formatter {
  const wanted = chosen ?? (hasOwn ? 'chat_template' : 'pygmalion');
  if (wanted !== 'chat_template') return typeof wanted === 'string' ? PRESETS[wanted] : wanted;
  if (hasOwn) return wanted;
  throw new Refusal('It has no chat template. Set formatter to pygmalion, vicuna, chatml or the five templates.');
}

export function withTemplates(templates: Templates, { chat_history, ...values }: Conversation): string {
  // One pass, so that a placeholder in a user's text stays as typed.
  const fill = (template: string, message = ''): string =>
    template.replace(/\{(bot_name|user_name|memory|prompt|message)\}/g, (_, name: keyof typeof values | 'message') =>
      name === 'message' ? message : values[name],
    );
  const messages = chat_history.map(({ sender, message }) =>
    fill(sender === values.bot_name ? templates.bot_template : templates.user_template, message),
  );
  const parts = [fill(templates.memory_template), fill(templates.prompt_template), ...messages];
  return parts.join('') + fill(templates.response_template);
}

/** For showing what a formatter does. */
export const SAMPLE_CONVERSATION: Conversation = {
  memory: 'Ada is a ferry pilot.',
  prompt: 'A windy morning at the pier.',
  bot_name: 'Ada',
  user_name: 'Ben',
  chat_history: [
    { sender: 'Ben', message: 'Good morning!' },
    { sender: 'Ada', message: 'Morning. Mind the rope.' },
    { sender: 'Ben', message: 'Do we sail today?' },
  ],
};
