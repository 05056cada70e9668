import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { conversation } from '../../domain/chat.js';
import { resolveFormatter } from '../../domain/formatter.js';
import { formatOf } from '../../inference/format.js';
import { fitInput } from '../../inference/truncate.js';

const noTemplate = { chat_template: null, bos_token: null, eos_token: null };
const pygmalion = formatOf(resolveFormatter('pygmalion', false), noTemplate);
const byMessage = { ...pygmalion, byMessage: true };
const talk = (messages: string[], rest = {}) =>
  conversation.parse({
    ...{ bot_name: 'B', user_name: 'U', ...rest },
    chat_history: messages.map((message, n) => ({ sender: n % 2 ? 'B' : 'U', message })),
  });
/** One token a character. */
const tokenizer = {
  input: (text: string) => Promise.resolve([...text].map(() => 0)),
  count: (text: string) => Promise.resolve([...text].length),
};
const FRAME = "B's Persona: \n####\n\n<START>\nB:".length;

describe('formatting', () => {
  it('substitutes once, so that a placeholder in a message stays as typed', () => {
    expect(pygmalion.render(talk(['{memory} $& {bot_name}', 'ok'], { memory: '{prompt}', prompt: 'P' }))).toBe(
      "B's Persona: {prompt}\n####\nP\n<START>\nU: {memory} $& {bot_name}\nB: ok\nB:",
    );
  });

  it('folds the system message into the first turn for a chat template that refuses one', () => {
    const chat_template =
      "{{ bos_token }}{% for m in messages %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}" +
      "{{ raise_exception('roles must alternate') }}{% endif %}[{{ m.role }}: {{ m.content }}]{% endfor %}";
    const format = formatOf('chat_template', { chat_template, bos_token: '<s>', eos_token: null });
    expect(format.render(talk(['hi', 'yes', 'so'], { memory: 'M' }))).toBe(
      '<s>[user: M\n\nhi][assistant: yes][user: so]',
    );
  });

  it("keeps a chat template's ranges and first line as they are, and stops one that runs away", () => {
    const render = (chat_template: string) => () =>
      formatOf('chat_template', { ...noTemplate, chat_template }).render(talk(['hi']));
    expect(render('  {% for i in range(5, 0, -2) %}{{ i }}{% endfor %}{{ range(2) | length }}')()).toBe('5312');
    expect(render('\n a')()).toBe('\n a');
    expect(render('{% for i in range(2000000000) %}{% endfor %}')).toThrow(/range of over/);
    expect(render('{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}')).toThrow(
      /timed out/,
    );
  });

  it('refuses a chat template that cannot render, and says what to do', () => {
    expect(() => formatOf('chat_template', { ...noTemplate, chat_template: '{% for' })).toThrow(/Choose a formatter/);
  });
});

describe('truncation', () => {
  const fit = async (whole, format, room: number) => (await fitInput(whole, format, tokenizer, FRAME + room)).text;

  it('drops the oldest history, by message or by character', async () => {
    const whole = talk(['first one', 'second', 'third']);
    expect(await fit(whole, byMessage, 26)).toMatch(/<START>\nB: second\nU: third\nB:$/);
    expect(await fit(whole, pygmalion, 26)).toMatch(/<START>\nU: one\nB: second\nU: third\nB:$/);
  });

  it('gives memory half the budget from its start, and cuts the prompt from its end', async () => {
    const whole = talk(['hi'], { memory: `start${'m'.repeat(200)}`, prompt: `scene${'p'.repeat(200)}` });
    const text = await fit(whole, byMessage, 100 - FRAME);
    expect(text).toBe(`B's Persona: start${'m'.repeat(45)}\n####\nscene${'p'.repeat(9)}\n<START>\nU: hi\nB:`);
  });

  it('refuses a budget that the templates alone exceed', async () => {
    await expect(fit(talk(['hi']), byMessage, -1)).rejects.toThrow(/max_input_tokens/);
  });

  it('keeps to any budget, with the response template and whole characters', async () => {
    const text = fc.string({ unit: 'grapheme', maxLength: 40 });
    const inputs = [
      fc.array(text, { maxLength: 12 }),
      text,
      text,
      fc.integer({ min: 4, max: 200 }),
      fc.boolean(),
    ] as const;
    const property = fc.asyncProperty(...inputs, async (messages, memory, prompt, room, whole) => {
      const input = await fit(talk(messages, { memory, prompt }), whole ? byMessage : pygmalion, room);
      expect([...input].length).toBeLessThanOrEqual(FRAME + room);
      expect(input).toMatch(/\nB:$/);
      expect(input).not.toMatch(/\p{Surrogate}/u);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
