import type { Example } from '../../domain/evaluation/example.js';
import type { Answer, EvaluationPlan } from '../../domain/evaluation/stored.js';
import type { Dialogue } from '../../domain/inference/dialogue.js';
import { lengthsOf, roomForReply } from '../../domain/inference/lengths.js';
import { mentionsThinking } from '../../domain/inference/thinking.js';
import { parseJson } from '../../domain/parsing/json.js';
import { conversationOf, opened } from '../dialogue/by-formatter.js';
import { withToolsSpelled } from '../dialogue/prompted-tools.js';
import { respond } from '../dialogue/respond.js';
import { withOverrides } from '../gateway/overrides.js';
import { formatOf } from '../prompt/format.js';
import { endpointOf, forFormatted, tokenizerOf, type ServedModel, type Serving } from '../served.js';

const LIMITS = { usual: 1024, thinking: 4096, slack: 32 };

export function dialogueOf({ system, messages, tools }: Example): Dialogue {
  return { system, messages, tools, tool_choice: 'auto', parallel_tool_calls: true };
}

/** The most tokens of an answer. Where it must equal the expected one, a model that rambles is cut off soon. */
export function limitOf(
  { scorer, max_tokens }: EvaluationPlan,
  { expected }: Example,
  served: Pick<ServedModel, 'model' | 'formatter'>,
): number {
  if (max_tokens !== undefined) return max_tokens;
  if (served.formatter === 'chat_template' && mentionsThinking(served.model.chat_template)) return LIMITS.thinking;
  // No token is shorter than a byte.
  const ample = Buffer.byteLength(expected ?? '') + LIMITS.slack;
  return scorer.type === 'exact' || scorer.type === 'normalized' ? ample : Math.max(ample, LIMITS.usual);
}

/** By the path that an application's chat takes. */
export async function answerTo(
  serving: Serving,
  served: ServedModel,
  example: Example,
  { temperature, limit, seed, signal }: { temperature: number; limit: number; seed: number; signal: AbortSignal },
): Promise<Answer> {
  const options = { max_tokens: limit, takesLess: true, seed, signal };
  const { candidates } = await respond(serving, withOverrides(served, { temperature }), dialogueOf(example), options);
  const { text, tool_calls = [], finish_reason, output_tokens: tokens } = candidates[0]!;
  const calls = tool_calls.map(({ name, arguments: given }) => ({ name, arguments: parseJson(given) ?? given }));
  return { text, tokens, ...(calls.length > 0 && { calls }), ...(finish_reason === 'length' && { cut_at: limit }) };
}

/** The log probability of the expected answer, without the token that would end it, as lm-eval has it. */
export async function likelihoodOf(
  serving: Serving,
  served: ServedModel,
  example: Example,
  signal: AbortSignal,
): Promise<number> {
  const endpoint = await endpointOf(serving, served);
  const tokenizer = forFormatted(tokenizerOf(serving, served, endpoint, signal), served);
  const format = await formatOf(served.formatter, served.model);
  const conversation = conversationOf(withToolsSpelled(dialogueOf(example)));
  const asked = await tokenizer.input(await format.render(conversation));
  const whole = await tokenizer.input(
    await opened(format, format.escape(example.expected!), served).render(conversation),
  );
  // The prompt's last token may have joined the answer's first.
  const parting = whole.findIndex((token, at) => token !== asked[at]);
  roomForReply(lengthsOf(served), whole.length, 0);
  const request = { prompt: whole, from: Math.max(1, parting), top: 0 };
  const scored = await serving.engines[served.engine].scorePrompt(endpoint, request, signal);
  return scored.reduce((sum, { logprob }) => sum + logprob, 0);
}
