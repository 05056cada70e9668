import type { Answer } from '../../adapters/engine/engine.js';
import { callableTools, mustCall, type Delta, type Dialogue } from '../../domain/inference/dialogue.js';
import { Refusal } from '../../domain/support/errors.js';
import { answering, refuseUnlessWriter } from '../chat.js';
import { ranked } from '../generate.js';
import type { ServedModel, Serving } from '../served.js';
import { byFormatter } from './by-formatter.js';
import type { Replies, RespondOptions } from './options.js';
import { conversationOf, withCalls } from './prompted-tools.js';

/** The one path from an application's chat to a model's replies, best first. */
export async function respond(
  serving: Serving,
  served: ServedModel,
  dialogue: Dialogue,
  { replies = 1, onDelta, ...options }: RespondOptions,
): Promise<Replies> {
  refuseUnlessWriter(served);
  refuseContradictions(dialogue, options);
  const { best_of } = served.generation_params;
  const count = Math.max(best_of, replies);
  // A template such as `Ada:` leaves the space after it to the model.
  const trims = dialogue.prefill === undefined;
  const live = onDelta && count === 1 ? relayOf(trims, (delta) => onDelta(0, delta)) : undefined;

  const sampled = await byFormatter(serving, served, dialogue, { ...options, count, onDelta: live });
  let candidates = sampled.candidates.map((each) => (trims ? { ...each, text: each.text.trimStart() } : each));
  if (best_of > 1) {
    const answered = answering(conversationOf(dialogue, options.names));
    const said = ({ text, tool_calls }: Answer): string => withCalls((dialogue.prefill ?? '') + text, tool_calls);
    candidates = await ranked(serving, served, candidates, { answered, said, signal: options.signal });
  }
  if (onDelta && !live) {
    for (const [index, answer] of candidates.slice(0, replies).entries())
      for (const delta of deltasOf(answer)) onDelta(index, delta);
  }
  return { ...sampled, candidates };
}

function refuseContradictions(dialogue: Dialogue, { json_schema }: RespondOptions): void {
  const { tools, tool_choice, prefill } = dialogue;
  if (new Set(tools.map(({ name }) => name)).size < tools.length) throw new Refusal('Two tools have the same name.');
  if (mustCall(dialogue) && callableTools(dialogue).length === 0) {
    const wanted = typeof tool_choice === 'string' ? 'any' : tool_choice.name;
    throw new Refusal(`tool_choice asks for a call, and tools does not have ${wanted}.`);
  }
  if (prefill !== undefined && (json_schema || mustCall(dialogue))) {
    throw new Refusal(
      "A reply that must be JSON or a tool call cannot go on from the assistant's last message. Leave that message " +
        'out, or send continue_final_message: false.',
    );
  }
}

function relayOf(trims: boolean, onDelta: (delta: Delta) => void): (delta: Delta) => void {
  let hasBegun = !trims;
  return (given) => {
    const delta = hasBegun || !given.text ? given : { ...given, text: given.text.trimStart() };
    hasBegun ||= Boolean(delta.text);
    if (delta.text || delta.reasoning || delta.tool_call || delta.logprobs?.length) onDelta(delta);
  };
}

function deltasOf({ reasoning, text, logprobs, tool_calls = [] }: Answer): Delta[] {
  return [
    ...(reasoning ? [{ reasoning }] : []),
    ...(text || logprobs?.length ? [{ text, logprobs }] : []),
    ...tool_calls.map((call, index) => ({ tool_call: { index, ...call } })),
  ];
}
