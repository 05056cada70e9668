import type { Answer } from '../../adapters/engine/engine.js';
import { callableTools, mustCall, type Dialogue, type JsonSchema } from '../../domain/inference/dialogue.js';
import { Refusal } from '../../domain/support/errors.js';
import { OverLimit, sandboxed } from '../sandbox/index.js';
import type { RespondOptions, Writer } from './options.js';

/** Adds replies in JSON to a writer, whose engine takes either a schema or tools that may be called. */
export function withSchemas(write: Writer): Writer {
  return async (dialogue, options) => {
    const { json_schema, ...free } = options;
    // Both apply to text, and a reply that must be a call has none.
    if (mustCall(dialogue)) return write(dialogue, { ...free, stop: [] });
    if (!json_schema) return write(dialogue, free);
    const inJson = (count: number): ReturnType<Writer> => {
      const told = toldOf(json_schema, { ...dialogue, tool_choice: 'none' });
      return write(told, { ...options, count, keepsSystem: told.system !== dialogue.system });
    };
    if (callableTools(dialogue).length === 0) return inJson(options.count);

    // A reply that calls nothing is written again, under the schema.
    const first = await write(dialogue, { ...free, onDelta: undefined });
    const calling = first.candidates
      .filter(({ tool_calls }) => tool_calls?.length)
      .map((each) => ({ ...each, text: '' }));
    for (const [index, call] of (calling[0]?.tool_calls ?? []).entries())
      options.onDelta?.({ tool_call: { index, ...call } });
    const rest = calling.length < options.count ? (await inJson(options.count - calling.length)).candidates : [];
    return { ...first, candidates: [...calling, ...rest] };
  };
}

/** An engine's grammar passes over some keywords, such as `uniqueItems`, and so a finished reply is checked. */
export async function refuseMismatch(
  answer: Answer,
  { tools }: Dialogue,
  { json_schema, stop }: RespondOptions,
): Promise<void> {
  const { text, tool_calls = [], finish_reason, stopping_word = '' } = answer;
  if (finish_reason === 'length' || stop?.includes(stopping_word)) return;
  if (json_schema && tool_calls.length === 0) await refuseUnlessFits('The reply', json_schema, text);
  for (const call of tool_calls) {
    const tool = tools.find(({ name }) => name === call.name);
    if (tool?.strict) await refuseUnlessFits(`The call of ${tool.name}`, tool.parameters, call.arguments);
  }
}

async function refuseUnlessFits(what: string, schema: JsonSchema, json: string): Promise<void> {
  const mismatch = await sandboxed('mismatchOf', [schema, json], { isLarge: true }).catch((error: unknown) => {
    throw error instanceof OverLimit
      ? new Refusal(`The schema cannot be checked: ${error.message}. Simplify its patterns.`)
      : error;
  });
  if (mismatch === undefined) return;
  throw new Refusal(
    `${what} does not fit its schema, all of which the engine cannot enforce (${mismatch.slice(0, 300)}). ` +
      'Ask again, or take that rule out of the schema.',
  );
}

/** A grammar cannot tell the model what a field is for. Otherwise the prompt stays as the model was tuned on it. */
function toldOf(schema: JsonSchema, dialogue: Dialogue): Dialogue {
  const json = JSON.stringify(schema);
  if (!json.includes('"description":"')) return dialogue;
  const system = [dialogue.system, `Reply in JSON that fits this schema:\n${json}`].filter(Boolean).join('\n\n');
  return { ...dialogue, system };
}
