// An engine reads all of a prompt that it wrote as one text, so nothing in a dialogue may spell a turn, a call or a result.
import type { ModelFacts } from '../../domain/checkpoint/inspection.js';
import type { Dialogue, Message, ToolCall } from '../../domain/inference/dialogue.js';
import { isJsonObject, parseJson } from '../../domain/parsing/json.js';
import { nestsTooDeep } from '../../domain/parsing/limits.js';
import { Refusal } from '../../domain/support/errors.js';
import { escaperUnder, formatOf } from '../prompt/format.js';

type Escape = (text: string) => string;

const TAG = /<\/?[^<>\s'"=]{2,40}[>=]|\[\/?[A-Z_]{3,30}\]/g;
/** A template's other tags, such as `<name>`, are also anybody's markup. */
const ROLE = /tool|function|parameter|arg_|call|result|response|observation|think/i;
const MOST_MARKS = 64;

const markEscapers = new WeakMap<ModelFacts, Escape>();

/** The system message and the assistant's own words may use the template's plain marks, such as `<think>`. */
export async function escapedDialogue(dialogue: Dialogue, model: ModelFacts): Promise<Dialogue> {
  const format = await formatOf('chat_template', model);
  const own: Escape = (text) => format.escape(model.text_rules?.normalize === 'composed' ? text.normalize() : text);
  const unmarked = markEscaperOf(model);
  const foreign: Escape = (text) => unmarked(own(text));

  const call = ({ id, name, arguments: given }: ToolCall): ToolCall => {
    // The engine parses them, so an escape such as \u003c would come out as the character.
    const parsed = nestsTooDeep(given) ? undefined : parseJson(given || '{}');
    if (!isJsonObject(parsed)) throw new Refusal(`The arguments of the call ${id} are not a JSON object.`);
    return { id: foreign(id), name, arguments: JSON.stringify(throughout(parsed, foreign)) };
  };
  const message = (given: Message): Message =>
    given.role === 'assistant'
      ? { ...throughout(given, own), tool_calls: given.tool_calls?.map(call) }
      : throughout(given, foreign);
  const { system, prefill, messages, tools } = dialogue;
  return {
    ...dialogue,
    system: own(system),
    prefill: prefill && own(prefill),
    messages: messages.map(message),
    tools: throughout(tools, foreign),
  };
}

function markEscaperOf(model: ModelFacts): Escape {
  if (!markEscapers.has(model)) {
    const marks = new Set(model.chat_template?.match(TAG)?.filter((tag) => ROLE.test(tag)));
    markEscapers.set(model, escaperUnder(model, [...marks].slice(0, MOST_MARKS)));
  }
  return markEscapers.get(model)!;
}

/** In every text and key. */
function throughout<Value>(value: Value, escape: Escape): Value {
  if (typeof value === 'string') return escape(value) as Value;
  if (Array.isArray(value)) return value.map((each: unknown) => throughout(each, escape)) as Value;
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [escape(key), throughout(each, escape)]),
  ) as Value;
}
