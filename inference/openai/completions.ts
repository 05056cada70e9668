import type { CompletionRequest } from '../../domain/inference/openai/completions.js';
import { complete } from '../chat.js';
import type { Work } from '../gateway/gateway.js';
import { withOverrides } from '../gateway/overrides.js';
import type { Serving } from '../served.js';
import { headOf, optionsOf, sampledAs, shownCandidates, usageOf, type Emit } from './sampling.js';

export function completionWork(serving: Serving, request: CompletionRequest, emit: Emit): Work<object> {
  return async (served, signal, id) => {
    const head = { ...headOf('cmpl', id), object: 'text_completion' };
    const piece = (index: number, text: string, finish_reason: string | null = null): void =>
      emit?.({ ...head, choices: [{ index, text, logprobs: null, finish_reason }] });
    const model = withOverrides(sampledAs(served, request), {
      max_output_tokens: request.max_tokens ?? undefined,
      stopping_words: request.stop ?? undefined,
    });
    const { model_input, candidates } = await complete(serving, model, [request.prompt].flat()[0]!, {
      ...optionsOf(request),
      signal,
      onText: emit && ((text) => piece(0, text)),
    });
    const choices = candidates
      .slice(0, request.n ?? 1)
      .map(({ text, finish_reason }, index) => ({ index, text, logprobs: null, finish_reason }));
    for (const { index, text, finish_reason } of choices)
      piece(index, candidates.length > 1 ? text : '', finish_reason);
    const totals = { usage: usageOf(candidates), ...(request.candidates && shownCandidates(model_input, candidates)) };
    if (request.stream_options?.include_usage || request.candidates) emit?.({ ...head, choices: [], ...totals });
    return { ...head, choices, ...totals };
  };
}
