// llama-server's own chat route. It derives a parser and a grammar from the chat template in the model's file.
import { z } from 'zod';
import { mentionsThinking } from '../../../domain/inference/thinking.js';
import { Refusal } from '../../../domain/support/errors.js';
import type { Answer, ChatPrompt, ChatRequest, Ending, Parsers, PromptRequest } from '../engine.js';
import { call } from '../http.js';
import { askChat, askWhole, promptFields, rendered } from '../openai-chat.js';
import { entries, scoreWritten } from './logprobs.js';
import { samplingFields } from './sampling.js';
import type { Line } from './vocabulary.js';

const capabilities = z.object({
  chat_template_caps: z.object({ supports_tools: z.boolean(), supports_tool_calls: z.boolean() }).optional(),
});
const applied = z.object({ prompt: z.string() });
const tokenized = z.object({ tokens: z.array(z.int()) });
const probed = z.object({ content: z.string(), stop_type: z.string() });
const verbose = z.object({ __verbose: z.object({ tokens: z.array(z.int()), completion_probabilities: entries }) });

/** By model and spelling. */
const seenEnds = new WeakMap<object, Map<string, 'ends' | 'text' | 'unseen'>>();

export async function parsersOf(line: Line, ending: Ending): Promise<Parsers> {
  const { chat_template_caps: can } = await call(line.endpoint, '/props', undefined, capabilities, line.signal);
  const stops = (await sortedEnds(line, ending)).unseen.length === 0;
  return {
    // It would drop the tools that a template does not describe.
    tools: stops && Boolean(can?.supports_tools && can.supports_tool_calls),
    reasoning: stops && mentionsThinking(ending.model.chat_template),
  };
}

export async function chatPrompt({ endpoint, signal }: Line, request: PromptRequest): Promise<ChatPrompt> {
  const { prompt: text } = await rendered(call(endpoint, '/apply-template', promptFields(request), applied, signal));
  const { tokens } = await call(endpoint, '/tokenize', { content: text, add_special: true }, tokenized, signal);
  return { text, tokens };
}

export async function chat(line: Line, request: ChatRequest): Promise<Answer> {
  const { endpoint, signal } = line;
  const { text: stop, unseen } = await sortedEnds(line, request);
  if (unseen.length > 0) {
    throw new Refusal(
      `llama.cpp cannot stop at ${unseen[0]} in a reply that may think or call tools. Leave it out of stop.`,
    );
  }
  const body = { ...promptFields(request), ...(await samplingFields(line, request)), stop, timings_per_token: true };
  if (request.top_logprobs === undefined) return askChat(endpoint, body, request, signal);
  const asked = {
    ...body,
    verbose: true,
    return_tokens: true,
    response_fields: Object.keys(verbose.shape.__verbose.shape),
  };
  const [answer, { __verbose: written }] = await askWhole(endpoint, asked, request, verbose, signal);
  const scored = { prompt: request.prompt, tokens: written.tokens, given: written.completion_probabilities };
  return { ...answer, logprobs: await scoreWritten(line, scored, request.top_logprobs) };
}

/** On this route a special token has no text to match, so it ends a reply only if the engine takes it for an end. */
async function sortedEnds(line: Line, { model, end_tokens }: Ending): Promise<Record<'text' | 'unseen', string[]>> {
  const known = seenEnds.get(model) ?? new Map<string, 'ends' | 'text' | 'unseen'>();
  seenEnds.set(model, known);
  for (const spelling of end_tokens) {
    if (!known.has(spelling)) known.set(spelling, await tryEnd(line, spelling));
  }
  const thatAre = (kind: string): string[] => end_tokens.filter((spelling) => known.get(spelling) === kind);
  return { text: thatAre('text'), unseen: thatAre('unseen') };
}

async function tryEnd(line: Line, spelling: string): Promise<'ends' | 'text' | 'unseen'> {
  const prompt = await line.tokenize(spelling);
  if (prompt.length > 1) return 'text';
  const body = { prompt, n_predict: 1, temperature: 0, logit_bias: [[prompt[0], 1000]] };
  const { content, stop_type } = await call(line.endpoint, '/completion', body, probed, line.signal);
  if (stop_type === 'eos') return 'ends';
  return content ? 'text' : 'unseen';
}
