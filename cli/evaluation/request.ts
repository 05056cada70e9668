import { readFile } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import type { ExampleSet, SlipwayClient } from '../../client/api.js';
import {
  EXAMPLE_FILE_TOO_LARGE,
  evaluationRequest,
  MAX_EXAMPLE_FILE_BYTES,
  type EvaluationRequest,
} from '../../domain/evaluation/api.js';
import { scorerIn } from '../../domain/evaluation/scorer.js';
import { parseJson } from '../../domain/parsing/json.js';
import { decodeUnicode } from '../../domain/parsing/text.js';
import { validate } from '../../domain/parsing/validate.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Context } from '../support/context.js';
import { cannotRead } from '../support/input.js';
import { absolutePath, kindOf } from '../support/model-path.js';
import { rowFile } from '../support/row-file.js';
import { counted, oneLine } from '../support/view/text.js';
import type { EvaluationFlags, ReadingFlags } from './flags.js';

const LOOKS_LIKE_A_FILE = /^[.~/]|\.(jsonl?|ndjson|csv|tsv|txt)$/i;

/** Checks the flags, and returns what stores a file of examples, if `--on` names one, and gives the request. */
export async function evaluationRequestOf(
  context: Context,
  flags: EvaluationFlags & { on: string },
): Promise<(client: SlipwayClient) => Promise<EvaluationRequest>> {
  const { on, rubric, temperature, maxTokens: max_tokens } = flags;
  const { cwd } = context.host;
  const schema = flags.schema === undefined ? undefined : await schemaIn(absolutePath(flags.schema, cwd));
  const named = flags.scorer ?? (schema && 'json_schema');
  if (rubric !== undefined && !named) throw new Refusal('--rubric goes with --scorer judge:ID.');
  const scorer = named && { ...scorerIn(named), ...(schema && { schema }), ...(rubric !== undefined && { rubric }) };
  const how = validate(evaluationRequest.omit({ on: true }), { scorer, temperature, max_tokens }, 'The command');

  if (on !== '-' && !LOOKS_LIKE_A_FILE.test(on) && kindOf(absolutePath(on, cwd)) !== 'file') {
    if ((flags.inputColumn ?? flags.expectedColumn ?? flags.system) === undefined)
      return () => Promise.resolve({ on, ...how });
    throw new Refusal(
      `${on} is a stored set, whose columns and system message were fixed when it was added. Give its file.`,
    );
  }
  const name =
    on === '-'
      ? 'input'
      : basename(on, extname(on))
          .replace(/[^\p{L}\p{N}\p{M}_. ()+-]/gu, '_')
          .replace(/^[^\p{L}\p{N}]/u, '_')
          .slice(0, 100);
  const send = await exampleSender(context, name, on, flags);
  return async (client) => {
    const set = await send(client);
    context.terminal.print(oneLine(`${set.name}@${set.version} has ${counted(set.examples, 'example')}.`));
    return { on: `${set.name}@${set.version}`, ...how };
  };
}

/** The file is opened first, so that a wrong name starts nothing. */
export async function exampleSender(
  { host }: Context,
  name: string,
  file: string,
  flags: ReadingFlags,
): Promise<(client: SlipwayClient) => Promise<ExampleSet>> {
  const { open, name: subject } = await rowFile(host, file, {
    bytes: MAX_EXAMPLE_FILE_BYTES,
    fault: EXAMPLE_FILE_TOO_LARGE,
  });
  const reading = {
    input: flags.inputColumn,
    expected: flags.expectedColumn,
    system: flags.system,
    file: oneLine(subject).slice(-255),
  };
  return (client) => client.addExamples(name, open(), reading);
}

async function schemaIn(path: string): Promise<object> {
  const bytes = await readFile(path).catch((error: unknown) => Promise.reject(cannotRead(path, error)));
  const schema = parseJson(decodeUnicode(bytes) ?? '');
  if (typeof schema === 'object' && schema !== null) return schema;
  throw new Refusal(`${path} is not a JSON schema.`);
}
