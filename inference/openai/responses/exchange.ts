import { lengthsOf } from '../../../domain/inference/lengths.js';
import type { ChatCompletionRequest } from '../../../domain/inference/openai/chat.js';
import { ENCRYPTED_REASONING, type ResponseRequest } from '../../../domain/inference/openai/responses.js';
import { deltasOf, respond } from '../../dialogue/respond.js';
import type { Receipt, Work } from '../../gateway/router.js';
import type { Replies } from '../../dialogue/options.js';
import { endpointOf, tokenizerOf, type ServedModel, type Serving } from '../../served.js';
import { dialogueOf, respondOptionsOf } from '../chat-request.js';
import { sampledAs, spentOn, usageOf } from '../sampling.js';
import { Output, type Tell } from './output.js';
import { carrying } from './references.js';
import { asChat, truncatingAs } from './request.js';

export interface Exchange {
  work: Work<object>;
  /** The same conversation, as a chat. */
  chat: ChatCompletionRequest;
  /** Ends a stream with this error. False if the stream has not begun, so that the error can still have its status. */
  fail: (errorOf: () => { code: string; message: string }) => boolean;
}

export interface ExchangeOptions {
  /** Given, it gets the events of a stream, and the work's own result is not to be sent. */
  emit?: (event: object, type: string) => void;
  /** Whether the client will send the items back as their ids alone. */
  refers: boolean;
}

/** One request to `/v1/responses`, and its answer. */
export function exchangeOf(serving: Serving, request: ResponseRequest, { emit, refers }: ExchangeOptions): Exchange {
  const chat = asChat(request);
  const dialogue = dialogueOf(chat);
  const options = respondOptionsOf(chat);

  let head: object = {};
  let sequence_number = 0;
  const send: Tell = (type, fields) => emit?.({ type, sequence_number: sequence_number++, ...fields }, type);
  const tell: Tell = (type, fields) => {
    if (sequence_number === 0)
      for (const step of ['created', 'in_progress']) send(`response.${step}`, { response: head });
    send(type, fields);
  };
  const output = new Output(tell, request.include?.includes(ENCRYPTED_REASONING) ?? false);

  const work: Work<object> = async (own, signal, receipt) => {
    const served = truncatingAs(sampledAs(own, chat), request);
    head = headOf(request, served, receipt);
    const { truncated, candidates } = await respond(serving, served, dialogue, {
      ...options,
      signal,
      onDelta: emit && ((_reply, delta) => output.add(delta)),
    });
    receipt.spend(spentOn([candidates]));
    const best = candidates[0]!;
    const usage = await usageIn(serving, served, candidates, signal);
    const status = best.finish_reason === 'length' ? 'incomplete' : 'completed';
    if (!emit) for (const delta of deltasOf(best)) output.add(delta);
    output.end(status);
    if (refers && emit) output.addCarrier();
    const response = {
      ...head,
      status,
      ...(status === 'completed' ? { completed_at: now() } : { incomplete_details: { reason: 'max_output_tokens' } }),
      output: output.items.map((item) => (refers && !emit ? { ...item, id: carrying(item.id, [item]) } : item)),
      usage,
      ...(truncated && { truncated }),
    };
    tell(`response.${status}`, { response });
    return response;
  };

  const fail: Exchange['fail'] = (errorOf) => {
    if (sequence_number === 0) return false;
    const error = errorOf();
    // The reference has the fields at the top, and OpenAI's SDKs throw only if they are under `error`.
    send('error', { code: error.code, message: error.message, param: null, error });
    const items = output.items.map((item) =>
      item.status === 'in_progress' ? { ...item, status: 'incomplete' } : item,
    );
    const failure = { code: 'server_error', message: error.message };
    send('response.failed', { response: { ...head, status: 'failed', error: failure, output: items } });
    return true;
  };
  return { work, chat, fail };
}

/** A response that has only begun. It repeats the request, with the defaults that apply. */
function headOf(request: ResponseRequest, served: ServedModel, { model, responseId }: Receipt): object {
  const { temperature, top_p } = served.generation_params;
  return {
    id: responseId('resp_'),
    object: 'response',
    created_at: now(),
    completed_at: null,
    model,
    status: 'in_progress',
    error: null,
    incomplete_details: null,
    output: [],
    usage: null,
    instructions: request.instructions ?? null,
    max_output_tokens: request.max_output_tokens ?? null,
    tools: request.tools ?? [],
    tool_choice: request.tool_choice ?? 'auto',
    parallel_tool_calls: request.parallel_tool_calls ?? true,
    text: { format: request.text?.format ?? { type: 'text' } },
    reasoning: { effort: request.reasoning?.effort ?? null, summary: null },
    temperature,
    top_p: request.top_p ?? top_p,
    top_logprobs: request.top_logprobs ?? 0,
    truncation: lengthsOf(served).cuts_history ? 'auto' : 'disabled',
    metadata: request.metadata ?? {},
    previous_response_id: null,
    background: false,
    store: false,
  };
}

async function usageIn(
  serving: Serving,
  served: ServedModel,
  candidates: Replies['candidates'],
  signal: AbortSignal,
): Promise<object> {
  const { prompt_tokens, completion_tokens, total_tokens } = usageOf(candidates);
  let reasoning_tokens = 0;
  // The engines do not count the thinking apart.
  for (const { reasoning, output_tokens } of candidates) {
    if (!reasoning) continue;
    const tokenize = tokenizerOf(serving, served, await endpointOf(serving, served), signal);
    reasoning_tokens += Math.min((await tokenize(reasoning, false)).length, output_tokens);
  }
  return {
    input_tokens: prompt_tokens,
    input_tokens_details: { cached_tokens: candidates[0]!.cached_tokens, cache_write_tokens: 0 },
    output_tokens: completion_tokens,
    output_tokens_details: { reasoning_tokens },
    total_tokens,
  };
}

function now(): number {
  return Math.floor(Date.now() / 1000);
}
