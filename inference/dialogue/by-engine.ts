import type { Answer, Parsers } from '../../adapters/engine/engine.js';
import type { ModelFacts } from '../../domain/checkpoint/inspection.js';
import type { Dialogue } from '../../domain/inference/dialogue.js';
import { lengthsOf } from '../../domain/inference/lengths.js';
import { mentionsThinking } from '../../domain/inference/thinking.js';
import { endTokensOf } from '../prompt/turn-end.js';
import { endpointOf, type ServedModel, type Serving } from '../served.js';
import { escapedDialogue } from './escape.js';
import { fitDialogue } from './fit.js';
import { limitedTo } from './limits.js';
import type { Replies, SampleOptions } from './options.js';

const NONE: Parsers = { tools: false, reasoning: false };
const known = new WeakMap<ModelFacts, Parsers>();

/** What the model's engine can part from its replies. It knows only the model's own chat template. */
export async function parsersOf(serving: Serving, served: ServedModel, signal?: AbortSignal): Promise<Parsers> {
  const { model, formatter, engine } = served;
  const template = formatter === 'chat_template' ? model.chat_template : null;
  if (!template || !(template.includes('tool') || mentionsThinking(template))) return NONE;
  if (!known.has(model)) {
    const ending = { model, end_tokens: await endTokensOf(served) };
    known.set(model, await serving.engines[engine].parsers(await endpointOf(serving, served), ending, signal));
  }
  return known.get(model)!;
}

/** The engine writes the prompt, and parts the thinking and the calls from the text. */
export async function byEngine(
  serving: Serving,
  served: ServedModel,
  whole: Dialogue,
  options: SampleOptions,
): Promise<Replies> {
  const { count, seed, signal, onDelta, json_schema, logit_bias, top_logprobs } = options;
  const engine = serving.engines[served.engine];
  const endpoint = await endpointOf(serving, served);
  const lengths = lengthsOf(served);
  const input = await fitDialogue(await escapedDialogue(whole, served.model), lengths, async (dialogue) => ({
    ...(await engine.chatPrompt(endpoint, { dialogue, json_schema }, signal)),
    dialogue,
  }));

  const limited = await limitedTo(served, input.tokens.length, options);
  const params = limited.generation_params;
  engine.vet?.(params);
  const ending = { model: served.model, end_tokens: await endTokensOf(limited) };
  const request = {
    dialogue: input.dialogue,
    prompt: input.tokens,
    params,
    json_schema,
    logit_bias,
    top_logprobs,
    ...ending,
  };
  const ask = (index: number): Promise<Answer> =>
    engine.chat(endpoint, { ...request, onDelta, seed: seed === undefined ? undefined : seed + index }, signal);
  const candidates = await Promise.all(Array.from({ length: count }, (_, index) => ask(index)));
  return { model_input: input.text, truncated: input.truncated, candidates };
}
