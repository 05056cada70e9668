import type { Answer } from '../../adapters/engine/engine.js';
import type { Delta, TokenLogprob } from '../../domain/inference/dialogue.js';
import type { ChatCompletionRequest } from '../../domain/inference/openai/chat.js';
import { respond } from '../dialogue/respond.js';
import type { Work } from '../gateway/router.js';
import type { Serving } from '../served.js';
import { dialogueOf, respondOptionsOf } from './chat-request.js';
import { headOf, sampledAs, shownCandidates, spentOn, usageOf, type Emit } from './sampling.js';

export function chatCompletionWork(serving: Serving, request: ChatCompletionRequest, emit: Emit): Work<object> {
  const dialogue = dialogueOf(request);
  const options = respondOptionsOf(request);
  return async (served, signal, receipt) => {
    const head = headOf('chatcmpl', receipt);
    const chunk = (rest: object): void => emit?.({ ...head, object: 'chat.completion.chunk', ...rest });
    const begun = new Set<number>();
    const piece = (index: number, delta: Delta, finish_reason: string | null = null): void => {
      const opening = !begun.has(index) && { role: 'assistant', content: '' };
      begun.add(index);
      const logprobs = logprobsOf(delta.logprobs);
      chunk({ choices: [{ index, delta: { ...opening, ...deltaOf(delta) }, logprobs, finish_reason }] });
    };

    const { model_input, truncated, candidates } = await respond(serving, sampledAs(served, request), dialogue, {
      ...options,
      signal,
      onDelta: emit && piece,
    });
    receipt.spend(spentOn([candidates]));
    const choices = candidates.slice(0, options.replies).map((answer, index) => ({
      index,
      message: messageOf(answer),
      logprobs: request.logprobs ? logprobsOf(answer.logprobs ?? []) : null,
      finish_reason: answer.finish_reason === 'stop' && answer.tool_calls?.length ? 'tool_calls' : answer.finish_reason,
    }));
    const totals = {
      usage: usageOf(candidates),
      ...(truncated && { truncated }),
      ...(request.candidates && shownCandidates(model_input, candidates)),
    };
    if (emit) for (const { index, finish_reason } of choices) piece(index, {}, finish_reason);
    if (request.stream_options?.include_usage || request.candidates) chunk({ choices: [], ...totals });
    return { ...head, object: 'chat.completion', choices, ...totals };
  };
}

function messageOf({ text, reasoning, tool_calls = [] }: Answer): object {
  const calls = tool_calls.map(({ id, ...called }) => ({ id, type: 'function', function: called }));
  return {
    role: 'assistant',
    content: calls.length > 0 && !text ? null : text,
    refusal: null,
    ...(reasoning && { reasoning_content: reasoning }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

function deltaOf({ text, reasoning, tool_call }: Delta): object {
  const { index, id, ...called } = tool_call ?? {};
  return {
    ...(text && { content: text }),
    ...(reasoning && { reasoning_content: reasoning }),
    ...(tool_call && { tool_calls: [{ index, ...(id && { id, type: 'function' }), function: called }] }),
  };
}

function logprobsOf(content: TokenLogprob[] | undefined): object | null {
  return content ? { content, refusal: null } : null;
}
