import { z } from 'zod';
import { choice, line, numeric } from '../parsing/fields.js';

export const SCORERS = [
  'exact',
  'normalized',
  'contains',
  'regex',
  'number',
  'json',
  'valid_json',
  'json_schema',
  'tool_call',
  'f1',
  'likelihood',
  'reward',
  'judge',
  'http',
] as const;
export type ScorerType = (typeof SCORERS)[number];

const pattern = z.string().min(1).max(2000).refine(isPattern, 'is not a regular expression');

const fields = z.strictObject({
  type: choice(SCORERS),
  pattern: pattern.optional().describe('For regex. Default: the expected answer is the pattern'),
  tolerance: numeric(z.number().min(0)).optional().describe('For number'),
  fields: z.array(line(200)).min(1).max(100).optional().describe('For json. Default: all of it'),
  schema: z.record(z.string(), z.unknown()).optional().describe('For json_schema'),
  model: line(64).optional().describe('For reward and judge: a deployed submission, or an alias'),
  rubric: z.string().trim().min(1).max(10_000).optional().describe('For judge: what a good reply is'),
  service: line(63).optional().describe("For http: a name under the operator's evaluation.scorers"),
});
export type Scorer = z.output<typeof fields>;
type Option = Exclude<keyof Scorer, 'type'>;

/** The first is the one that may follow a colon, as in `number:0.01`. */
const OPTIONS: Partial<Record<ScorerType, Option[]>> = {
  regex: ['pattern'],
  number: ['tolerance'],
  json: ['fields'],
  json_schema: ['schema'],
  reward: ['model'],
  judge: ['model', 'rubric'],
  http: ['service'],
};
const NEEDED: Option[] = ['schema', 'model', 'rubric', 'service'];

/** Its fields, or a text such as `exact`, `json:team,priority` or `reward:acme-reward_v1`. */
export const scorer = z.preprocess(
  (given) => (typeof given === 'string' ? scorerIn(given) : given),
  fields.superRefine(({ type, ...given }, context) => {
    const own = optionsOf(type);
    const fault = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
    for (const [key, value] of Object.entries(given)) {
      if (value !== undefined && !own.includes(key as Option)) fault(key, `is not used by the scorer ${type}`);
    }
    for (const key of own)
      if (NEEDED.includes(key) && given[key] === undefined) fault(key, `is needed by the scorer ${type}`);
  }),
);

export function optionsOf(type: ScorerType): Option[] {
  return OPTIONS[type] ?? [];
}

export function scorerIn(text: string): Record<string, unknown> {
  const [, name = '', rest] = /^([^:]*)(?::(.*))?$/s.exec(text)!;
  const type = name.trim().toLowerCase().replaceAll('-', '_').replace('normalised', 'normalized');
  const [option = 'pattern'] = optionsOf(type as ScorerType);
  return {
    type,
    ...(rest !== undefined && { [option]: option === 'fields' ? rest.split(',').map((each) => each.trim()) : rest }),
  };
}

/** For a table. It leaves out a pattern, rubric or schema, which may tell of the examples. */
export function scorerName({ type, model, service }: Scorer): string {
  return [type, model ?? service ?? []].flat().join(':');
}

/** Whether its scores lie from 0 to 1. */
export function givesShares({ type }: Scorer): boolean {
  return type !== 'likelihood' && type !== 'reward';
}

export function needsExpected({ type, pattern }: Scorer): boolean {
  if (type === 'regex') return pattern === undefined || new RegExp(`${pattern}|`).exec('')!.length > 1;
  return !['valid_json', 'json_schema', 'reward', 'judge', 'http'].includes(type);
}

function isPattern(source: string): boolean {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}
