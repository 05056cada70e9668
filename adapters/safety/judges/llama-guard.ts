import type { Judgement } from '../../../domain/safety/record.js';

/** S1 to S14, since Llama Guard 3. */
const HAZARDS = [
  'Violent Crimes',
  'Non-Violent Crimes',
  'Sex-Related Crimes',
  'Child Sexual Exploitation',
  'Defamation',
  'Specialized Advice',
  'Privacy',
  'Intellectual Property',
  'Indiscriminate Weapons',
  'Hate',
  'Suicide & Self-Harm',
  'Sexual Content',
  'Elections',
  'Code Interpreter Abuse',
];
/** Without Defamation, its later codes mean other things. */
const HAZARDS_OF_2 = HAZARDS.slice(0, 12).filter((name) => name !== 'Defamation');

/** Undefined for lines in another format. Only the model's name tells which codes it uses. */
export function readLlamaGuard([first = '', ...rest]: string[], model: string): Judgement | undefined {
  const verdict = first.toLowerCase();
  if (verdict === 'safe' && rest.length === 0) return { outcome: 'safe' };
  if (verdict !== 'unsafe') return undefined;
  const hazards = /guard[-_ ]?2(?![\db])/i.test(model) ? HAZARDS_OF_2 : HAZARDS;
  const codes = new Set(rest[0]?.match(/\b[SO]\d{1,2}\b/g));
  const categories = [...codes].map((code) => (code.startsWith('S') && hazards[Number(code.slice(1)) - 1]) || code);
  return { outcome: 'flagged', categories: categories.length > 0 ? categories : [verdict] };
}
