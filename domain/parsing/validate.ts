import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { InvalidInput, type Fault } from '../support/errors.js';

type Issue = z.core.$ZodIssue;
type JsonSchema = z.core.JSONSchema.JSONSchema;

export const MOST_FAULTS = 30;

const shapes = new WeakMap<z.ZodType, JsonSchema>();

/** Parses `value`, or throws its faults all at once. `subject` names it for the user: a path, or "The request". */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown, subject: string): z.output<Schema> {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const shape = shapes.get(schema) ?? z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  shapes.set(schema, shape);
  const faults: Fault[] = [];
  for (const fault of faultsOf(result.error.issues, [], shape)) if (faults.push(fault) === MOST_FAULTS) break;
  const more = faults.length === MOST_FAULTS ? [{ key: '', message: 'and perhaps more.' }] : [];
  throw new InvalidInput(subject, [...faults, ...more]);
}

/** The choice that `word` is probably a misspelling of. */
export function closestTo(word: string, choices: readonly string[]): string | undefined {
  const typed = word.toLowerCase().slice(0, 64);
  const [best] = choices
    .map((choice) => ({ choice, edits: distance(typed, choice.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits);
  if (best && best.edits <= Math.max(2, Math.floor(typed.length / 3))) return best.choice;
  return typed.length < 4 ? undefined : choices.find((choice) => choice.includes(typed) || typed.includes(choice));
}

/** One at a time, since each hint is a search, and only the first few are shown. */
function* faultsOf(issues: Issue[], within: PropertyKey[], shape: JsonSchema): Generator<Fault> {
  for (const issue of issues) {
    const path = [...within, ...issue.path];
    const meant = issue.code === 'invalid_union' ? likeliestOf(issue.errors) : undefined;
    if (meant) yield* faultsOf(meant, path, shape);
    else if (issue.code === 'unrecognized_keys') {
      const known = keysAt(shape, path);
      for (const key of issue.keys) yield { key: dotted([...path, key]), message: `unknown key. ${hint(key, known)}` };
    } else {
      const message = issue.input === null ? 'has no value. Give it one, or leave it out.' : describe(issue);
      yield { key: dotted(path), message };
    }
  }
}

function likeliestOf(branches: Issue[][]): Issue[] | undefined {
  return branches
    .filter((branch) => !branch.some(isWrongKindOfValue))
    .sort((a, b) => strangeKeys(a) - strangeKeys(b) || a.length - b.length)[0];
}

function strangeKeys(branch: Issue[]): number {
  return branch.flatMap((issue) => (issue.code === 'unrecognized_keys' && issue.path.length === 0 ? issue.keys : []))
    .length;
}

function isWrongKindOfValue(issue: Issue): boolean {
  if (issue.path.length > 0) return false;
  return issue.code === 'invalid_type' || (issue.code === 'invalid_value' && typeof issue.input !== 'string');
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping of keys to values',
  record: 'a mapping of keys to values',
};

function describe(issue: Issue): string {
  const got = `got ${shown(issue.input)}`;
  switch (issue.code) {
    case 'invalid_type':
      if (issue.expected === 'string' && typeof issue.input === 'number')
        return `must be text: put ${issue.input} in quotes`;
      if (issue.expected === 'number' && typeof issue.input === 'string' && /^[+-]?\d+,[\d,.]+$/.test(issue.input))
        return `must be a number, ${got}. A comma may mean decimals or thousands: write 0.5 or 1500.`;
      return issue.input === undefined
        ? 'is required'
        : `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}, ${got}`;
    case 'invalid_value':
      return `cannot be ${shown(issue.input)}. ${hint(String(issue.input), issue.values.map(String))}`;
    case 'too_small':
      if (issue.origin === 'string' || issue.origin === 'array') return 'must not be empty';
      return `must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}, ${got}`;
    case 'too_big':
      if (issue.origin === 'string') return `may have at most ${issue.maximum} characters`;
      if (issue.origin === 'array') return `may have at most ${issue.maximum} items`;
      return `must be ${issue.inclusive ? 'at most' : 'below'} ${issue.maximum}, ${got}`;
    case 'invalid_key':
      return `the key ${issue.issues.map(describe).join(', ')}`;
    default:
      return issue.message;
  }
}

function hint(word: string, choices: string[]): string {
  const closest = closestTo(word, choices);
  return closest ? `Did you mean ${closest}?` : `Use one of: ${choices.join(', ')}.`;
}

function keysAt(shape: JsonSchema | boolean | undefined, path: PropertyKey[]): string[] {
  if (typeof shape !== 'object') return [];
  if (shape.anyOf) return shape.anyOf.flatMap((branch) => keysAt(branch, path));
  const [step, ...rest] = path;
  if (step === undefined) return Object.keys(shape.properties ?? {});
  const child =
    typeof step === 'number'
      ? [shape.items].flat()[0]
      : (shape.properties?.[String(step)] ?? shape.additionalProperties);
  return keysAt(child, rest);
}

function dotted(path: PropertyKey[]): string {
  return path.map((step) => String(step).slice(0, 100)).join('.');
}

function shown(value: unknown): string {
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a mapping';
  const text = typeof value === 'number' ? String(value) : (JSON.stringify(value) ?? 'nothing');
  return text.length > 60 ? `${text.slice(0, 60)}…` : text;
}
