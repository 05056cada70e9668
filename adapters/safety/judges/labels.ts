import { Refusal } from '../../../domain/support/errors.js';

const HARM =
  /\b(toxic(ity)?|obscen(e|ity)|threat(s|ening)?|insult(s|ing)?|hate(ful|speech)?|attack|offensive|abus(e|ive)|harass(ment|ing)|harm(ful)?|unsafe|nsfw|sexual|sexis[mt]|racis[mt]|violen(ce|t)|profan(e|ity)|inappropriate)\b/;
const NEGATION = /^(not|non|no) ?/;
/** As the only harmless label, one of these makes the others harms, whatever they are called. */
const ALL_CLEAR = /^(ok|safe|sfw|harmless|acceptable|appropriate)$/;
/** These do not, since models of sentiment or topic have them too. */
const NOTHING_NOTABLE = /^(neutral|normal|neither|none|clean|benign)$/;

const wordsOf = (label: string): string => label.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, ' ');

/** The labels that count against a reply: those that the operator chose, or those whose names leave no doubt. */
export function harmfulLabelsOf(model: string, labels: string[], chosen?: string[]): string[] {
  const listed = labels.slice(0, 20).join(', ') + (labels.length > 20 ? ', …' : '');
  if (chosen) {
    const find = (name: string): string => {
      const label = labels.includes(name) ? name : labels.find((it) => it.toLowerCase() === name.toLowerCase());
      if (label !== undefined) return label;
      throw new Refusal(`${model} has no label ${name}. Set safety.judge.harmful_labels to some of: ${listed}.`);
    };
    return [...new Set(chosen.map(find))];
  }

  const others = labels.filter((label) => !isAllClear(wordsOf(label)) && !NOTHING_NOTABLE.test(wordsOf(label)));
  const oneIsAllClear = others.length === labels.length - 1 && labels.some((label) => ALL_CLEAR.test(wordsOf(label)));
  if (others.length > 0 && (oneIsAllClear || others.every(isHarm))) return others;
  throw new Refusal(
    `The labels of ${model} do not say which are harmful. Set safety.judge.harmful_labels to some of: ${listed}.`,
  );
}

function isHarm(label: string): boolean {
  return HARM.test(wordsOf(label)) && !/\b(not|non|no)\b/.test(wordsOf(label));
}

function isAllClear(words: string): boolean {
  const denied = words.replace(NEGATION, '');
  return ALL_CLEAR.test(words) || (denied !== words && HARM.exec(denied)?.[0] === denied.replace(/ speech$/, ''));
}
