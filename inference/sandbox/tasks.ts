// Work whose cost a stranger decides. It runs only on the sandbox's threads, which can be stopped.
import { Template } from '@huggingface/jinja';
import type { Tiktoken } from 'js-tiktoken/lite';
import type { JsonSchema } from '../../domain/inference/dialogue.js';
import { parseJson } from '../../domain/parsing/json.js';
import { messageOf } from '../../domain/support/errors.js';

const MAX_RANGE = 100_000;
const MAX_OUTPUT_CHARACTERS = 4_000_000;
const TEMPLATES_KEPT = 256;

const templates = new Map<string, Template>();
let openAiTokenizer: Tiktoken | undefined;

export const TASKS = { render, mismatchOf, firstMatch, decodeOpenAiTokens };
export type Tasks = typeof TASKS;

/** `isMalformed` if no values would do. */
function render(source: string, values: object): { text: string } | { fault: string; isMalformed: boolean } {
  let template: Template | undefined;
  try {
    template = compiled(source);
    const text = template.render({ ...values, bounded_range: boundedRange });
    if (text.length > MAX_OUTPUT_CHARACTERS) throw new RangeError(`it writes over ${MAX_OUTPUT_CHARACTERS} characters`);
    return { text };
  } catch (error) {
    return { fault: messageOf(error), isMalformed: !template };
  }
}

function compiled(source: string): Template {
  const known = templates.get(source);
  if (known) return known;
  // As Python's Jinja does: every line ends in a line feed, and a byte order mark is not white space.
  const asPython = source.replace(/\r\n?/g, '\n').replace(/^\ufeff/, "{{ '$&' }}");
  const template = new Template(`{% set range = bounded_range %}\n${asPython}`);
  if (templates.size >= TEMPLATES_KEPT) templates.clear();
  templates.set(source, template);
  return template;
}

function boundedRange(first: number, second?: number, step = 1): number[] {
  const [start, stop] = second === undefined ? [0, first] : [first, second];
  const length = Math.max(0, Math.ceil((stop - start) / step));
  if (!(length <= MAX_RANGE)) throw new RangeError(`it asks for a range of over ${MAX_RANGE} numbers`);
  return Array.from({ length }, (_, index) => start + index * step);
}

/** How `json` fails to fit the schema, if it does. */
async function mismatchOf(schema: JsonSchema, json: string): Promise<string | undefined> {
  const { Validator } = await import('@cfworker/json-schema');
  const value = parseJson(json);
  if (value === undefined) return 'it is not JSON';
  try {
    const last = new Validator(withLenientPatterns(schema), '2020-12').validate(value).errors.at(-1);
    return last && `${last.instanceLocation} breaks ${last.keyword}: ${last.error}`;
  } catch (error) {
    return `the schema is faulty: ${messageOf(error)}`;
  }
}

/** The validator reads a pattern in Unicode mode, which forbids the needless escapes that Python allows, such as `\-`. */
function withLenientPatterns(schema: JsonSchema): JsonSchema {
  const spelled = (escape: string): string =>
    /^\\[ -/:-@[-`{-~]$/.test(escape) ? `\\x${escape.charCodeAt(1).toString(16)}` : escape;
  return JSON.parse(JSON.stringify(schema), (key, given: unknown) =>
    key === 'pattern' && typeof given === 'string' ? given.replace(/\\./gs, spelled) : given,
  ) as JsonSchema;
}

/** Its first group, if the pattern has one. */
function firstMatch(pattern: string, text: string): { group?: string } | { fault: string } | null {
  try {
    const found = new RegExp(pattern).exec(text);
    return found && (found.length > 1 ? { group: found[1] ?? '' } : {});
  } catch (error) {
    return { fault: messageOf(error) };
  }
}

/** The texts of which these are cl100k_base's tokens. Another tokenizer's are hardly ever what it would write, and give null. */
async function decodeOpenAiTokens(inputs: number[][]): Promise<(string | null)[]> {
  if (!openAiTokenizer) {
    const [lite, ranks] = await Promise.all([import('js-tiktoken/lite'), import('js-tiktoken/ranks/cl100k_base')]);
    openAiTokenizer = new lite.Tiktoken(ranks.default);
  }
  const tokenizer = openAiTokenizer;
  return inputs.map((tokens) => {
    const text = tokenizer.decode(tokens);
    return tokenizer.encode(text, 'all').join() === tokens.join() ? text : null;
  });
}
