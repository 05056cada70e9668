import type { Answer, Completion } from '../../adapters/engine/engine.js';
import { callableTools, mustCall, type Dialogue } from '../../domain/inference/dialogue.js';
import { lengthsOf, roomForReply } from '../../domain/inference/lengths.js';
import { Refusal } from '../../domain/support/errors.js';
import { sample, type GenerateOptions } from '../generate.js';
import { formatOf, type PromptFormat } from '../prompt/format.js';
import { fitInput } from '../prompt/truncate.js';
import { withTurnText } from '../prompt/turn-end.js';
import { endpointOf, forFormatted, tokenizerOf, type ServedModel, type Serving } from '../served.js';
import type { Replies, SampleOptions } from './options.js';
import { CALL_OPENING, callsIn, callsSchemaOf, conversationOf } from './prompted-tools.js';

/** Slipway writes the prompt, and the engine gets tokens. */
export async function byFormatter(
  serving: Serving,
  served: ServedModel,
  dialogue: Dialogue,
  { count, max_tokens, stop = [], names, onDelta, ...options }: SampleOptions,
): Promise<Replies> {
  if ((dialogue.reasoning_effort ?? 'none') !== 'none') {
    throw new Refusal('It does not reason before it answers, so reasoning_effort cannot apply. Leave that out.');
  }
  const endpoint = await endpointOf(serving, served);
  const tokenizer = forFormatted(tokenizerOf(serving, served, endpoint, options.signal), served);
  const lengths = lengthsOf(served);
  const plain = await formatOf(served.formatter, served.model);
  const opening = mustCall(dialogue) ? CALL_OPENING : plain.escape(dialogue.prefill ?? '', names);
  const budget = lengths.cuts_history ? lengths.input : Infinity;
  const input = await fitInput(conversationOf(dialogue, names), opened(plain, opening, served), tokenizer, budget);
  const room = roomForReply(lengths, input.tokens.length, max_tokens);

  const write = (
    prompt: number[],
    most: number,
    words: string[],
    many: number,
    more: GenerateOptions,
  ): Promise<Completion[]> => {
    const generation_params = { ...served.generation_params, max_output_tokens: most, stopping_words: words };
    return sample(serving, { ...served, generation_params }, endpoint, prompt, many, { ...options, ...more });
  };
  const forCalls = (): GenerateOptions => ({ json_schema: callsSchemaOf(dialogue), top_logprobs: undefined });
  const called = ({ text: list, ...counts }: Completion): Answer => {
    const tool_calls = callsIn(list);
    for (const [index, call] of tool_calls.entries()) onDelta?.({ tool_call: { index, ...call } });
    return { ...counts, text: '', tool_calls };
  };
  const replies = (candidates: Answer[]): Replies => ({
    model_input: input.text,
    truncated: input.truncated,
    candidates,
  });
  if (mustCall(dialogue)) return replies((await write(input.tokens, room, [], count, forCalls())).map(called));

  const mayCall = callableTools(dialogue).length > 0;
  // A formatter's own words, such as a line break, would stop JSON halfway.
  const ofFormatter = options.json_schema ? [] : (await withTurnText(served)).generation_params.stopping_words;
  const words = [...new Set([...ofFormatter, ...stop, ...(mayCall ? [CALL_OPENING] : [])])];
  const onText: GenerateOptions['onText'] = onDelta && ((text, logprobs) => onDelta({ text, logprobs }));
  const thenCalls = async (said: Completion): Promise<Answer> => {
    if (!mayCall || said.stopping_word !== CALL_OPENING) return said;
    const prompt = await tokenizer.input(input.text + plain.escape(said.text, names) + CALL_OPENING);
    const left = Math.min(room - said.output_tokens, lengths.context - prompt.length);
    if (left < 1) return { ...said, finish_reason: 'length' };
    const { tool_calls, finish_reason, output_tokens } = called((await write(prompt, left, [], 1, forCalls()))[0]!);
    return { ...said, tool_calls, finish_reason, output_tokens: said.output_tokens + output_tokens };
  };
  return replies(await Promise.all((await write(input.tokens, room, words, count, { onText })).map(thenCalls)));
}

/** The format, with the reply begun. */
function opened(format: PromptFormat, opening: string, { formatter }: ServedModel): PromptFormat {
  if (!opening) return format;
  const space = formatter !== 'chat_template' && /\S$/.test(formatter.response_template) ? ' ' : '';
  return { ...format, render: async (conversation) => (await format.render(conversation)) + space + opening };
}
