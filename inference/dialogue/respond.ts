import type { Answer, Parsers } from '../../adapters/engine/engine.js';
import { callableTools, mustCall, usesTools, type Delta, type Dialogue } from '../../domain/inference/dialogue.js';
import { refuseUnheededEffort } from '../../domain/inference/thinking.js';
import { Refusal } from '../../domain/support/errors.js';
import { answering, refuseUnlessWriter } from '../chat.js';
import { ranked } from '../generate.js';
import type { ServedModel, Serving } from '../served.js';
import { byEngine, parsersOf } from './by-engine.js';
import { byFormatter, conversationOf } from './by-formatter.js';
import type { Replies, RespondOptions, Writer } from './options.js';
import { withCalls, withPromptedTools, withToolsSpelled } from './prompted-tools.js';
import { refuseMismatch, withSchemas } from './schemas.js';
import { withTextLogprobs } from './text-logprobs.js';

/** The one path from an application's chat to a model's replies, best first. */
export async function respond(
  serving: Serving,
  served: ServedModel,
  dialogue: Dialogue,
  { replies = 1, onDelta, ...options }: RespondOptions,
): Promise<Replies> {
  refuseUnlessWriter(served);
  refuseContradictions(dialogue, options);
  const parsers = await parsersOf(serving, served, options.signal);
  refuseUnheededEffort(dialogue.reasoning_effort, parsers.reasoning ? served.model.chat_template : null);
  const { best_of } = served.generation_params;
  const count = Math.max(best_of, replies);
  // A template such as `Ada:` leaves the space after it to the model.
  const trims = dialogue.prefill === undefined;
  const isLive = onDelta && count === 1 && options.top_logprobs === undefined;
  const live = isLive ? relayOf(trims, (delta) => onDelta(0, delta)) : undefined;

  const write = withSchemas(writerFor(serving, served, parsers));
  const sampled = await write(dialogue, { ...options, count, onDelta: live });
  let candidates = sampled.candidates
    .map(withTextLogprobs)
    .map((each) => (trims ? { ...each, text: each.text.trimStart() } : each));
  if (best_of > 1) {
    const answered = answering(conversationOf(withToolsSpelled(dialogue), options.names));
    const said = ({ text, tool_calls }: Answer): string => withCalls((dialogue.prefill ?? '') + text, tool_calls);
    candidates = await ranked(serving, served, candidates, { answered, said, signal: options.signal });
  }
  const given = candidates.slice(0, replies);
  for (const answer of given) await refuseMismatch(answer, dialogue, options);
  if (onDelta && !live) {
    for (const [index, answer] of given.entries()) for (const delta of deltasOf(answer)) onDelta(index, delta);
  }
  return { ...sampled, candidates };
}

/** A plain chat takes the way on which the model was checked and profiled, unless it has thinking to part from it. */
function writerFor(serving: Serving, served: ServedModel, parsers: Parsers): Writer {
  const formatter: Writer = (dialogue, options) => byFormatter(serving, served, dialogue, options);
  const engine: Writer = (dialogue, options) => byEngine(serving, served, dialogue, options);
  const plain = parsers.reasoning ? engine : formatter;
  const prompted = withPromptedTools(plain, formatter);
  const withTools = parsers.tools ? withCallsEnsured(engine, prompted) : prompted;
  return (dialogue, options) => (usesTools(dialogue) ? withTools : plain)(dialogue, options);
}

/** A reply that had to call a tool and did not is written again, by a writer that leaves it no choice. */
function withCallsEnsured(write: Writer, forced: Writer): Writer {
  return async (dialogue, options) => {
    const replies = await write(dialogue, options);
    if (!mustCall(dialogue)) return replies;
    const kept = replies.candidates.filter(
      ({ tool_calls, finish_reason }) => tool_calls?.length || finish_reason === 'length',
    );
    const count = options.count - kept.length;
    return count > 0
      ? { ...replies, candidates: [...kept, ...(await forced(dialogue, { ...options, count })).candidates] }
      : replies;
  };
}

function refuseContradictions(dialogue: Dialogue, { json_schema }: RespondOptions): void {
  const { tools, tool_choice, prefill } = dialogue;
  if (new Set(tools.map(({ name }) => name)).size < tools.length) throw new Refusal('Two tools have the same name.');
  if (mustCall(dialogue) && callableTools(dialogue).length === 0) {
    const wanted = typeof tool_choice === 'string' ? 'any' : tool_choice.name;
    throw new Refusal(`tool_choice asks for a call, and tools does not have ${wanted}.`);
  }
  if (
    prefill !== undefined &&
    (json_schema || mustCall(dialogue) || (dialogue.reasoning_effort ?? 'none') !== 'none')
  ) {
    throw new Refusal(
      "A reply that must think, call a tool or be JSON cannot go on from the assistant's last message. Leave that message " +
        'out, or send continue_final_message: false.',
    );
  }
}

function relayOf(trims: boolean, onDelta: (delta: Delta) => void): (delta: Delta) => void {
  let hasBegun = !trims;
  return (given) => {
    const delta = hasBegun || !given.text ? given : { ...given, text: given.text.trimStart() };
    hasBegun ||= Boolean(delta.text);
    if (delta.text || delta.reasoning || delta.tool_call) onDelta(delta);
  };
}

export function deltasOf({ reasoning, text, logprobs, tool_calls = [] }: Answer): Delta[] {
  return [
    ...(reasoning ? [{ reasoning }] : []),
    ...(text || logprobs?.length ? [{ text, logprobs }] : []),
    ...tool_calls.map((call, index) => ({ tool_call: { index, ...call } })),
  ];
}
