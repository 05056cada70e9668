import { isUtf8 } from 'node:buffer';
import pLimit from 'p-limit';
import type { ScoredToken, TokenLogprob } from '../../domain/inference/dialogue.js';
import { lengthsOf, roomForReply } from '../../domain/inference/lengths.js';
import type { CompletionRequest } from '../../domain/inference/openai/completions.js';
import { Refusal } from '../../domain/support/errors.js';
import { promptTokens, refuseUnlessWriter } from '../chat.js';
import type { Work } from '../gateway/router.js';
import { generate, type Candidate } from '../generate.js';
import { endpointOf, tokenizerOf, type ServedModel, type Serving } from '../served.js';
import { headOf, optionsOf, sampledAs, shownCandidates, spentOn, usageOf, type Emit } from './sampling.js';

interface Prompt {
  /** Empty for token ids, unless it is needed. */
  text: string;
  tokens: number[];
  room: number;
}

interface Choice {
  index: number;
  text: string;
  logprobs: object | null;
  finish_reason: string | null;
}

export function completionWork(serving: Serving, request: CompletionRequest, emit: Emit): Work<object> {
  const { echo, logprobs: top = null } = request;
  const n = request.n ?? 1;
  if (request.candidates && request.prompt.length > 1) throw new Refusal('candidates takes one prompt at a time.');
  return async (own, signal, receipt) => {
    const served = refuseUnlessWriter(sampledAs(own, request));
    const { best_of } = served.generation_params;
    const head = { ...headOf('cmpl', receipt), object: 'text_completion' };
    const engine = serving.engines[served.engine];
    const endpoint = await endpointOf(serving, served);
    const tokenize = tokenizerOf(serving, served, endpoint, signal);

    // All are checked before any is begun.
    const prompts: Prompt[] = [];
    for (const given of request.prompt) {
      const tokens = typeof given === 'string' ? await promptTokens(tokenize, served, given) : given;
      const room = roomForReply(lengthsOf(served), tokens.length, request.max_tokens ?? undefined);
      const needsText = echo || best_of > 1 || request.candidates;
      const text =
        typeof given === 'string' ? given : needsText ? await engine.detokenize(endpoint, given, signal) : '';
      prompts.push({ text, tokens, room });
    }

    const isLive = emit && Math.max(n, best_of) === 1 && top === null;
    const send = (choice: Partial<Choice>): void =>
      emit?.({ ...head, choices: [{ text: '', logprobs: null, finish_reason: null, ...choice }] });
    const answer = async ({ text, tokens, room }: Prompt, place: number): Promise<[Choice[], Candidate[]]> => {
      const echoed = echo ? text : '';
      const before =
        echo && top !== null ? await engine.scorePrompt(endpoint, { prompt: tokens, from: 0, top }, signal) : [];
      if (isLive && echoed) send({ index: place, text: echoed });
      const onText = isLive ? (piece: string) => send({ index: place, text: piece }) : undefined;
      const options = { ...optionsOf(request), top_logprobs: top ?? undefined, signal, onText };
      const prompt = { tokens, answered: (reply: string) => text + reply };
      const candidates =
        room === 0
          ? new Array<Candidate>(n).fill({
              text: '',
              finish_reason: 'length',
              input_tokens: tokens.length,
              output_tokens: 0,
              cached_tokens: 0,
            })
          : await generate(serving, limitedTo(served, room, request), endpoint, prompt, options);
      const choices = candidates.slice(0, n).map((reply, index) => ({
        index: place * n + index,
        text: echoed + reply.text,
        logprobs: top === null ? null : columnsOf([...before, ...(reply.logprobs ?? [])], echo ? 0 : text.length),
        finish_reason: reply.finish_reason,
      }));
      for (const choice of choices) send(isLive ? { ...choice, text: '' } : choice);
      return [choices, candidates];
    };
    // Prompts that are scored side by side would take each other's cache.
    const atOnce = pLimit(echo && top !== null ? 1 : Math.ceil(served.slots / Math.max(n, best_of)));
    const answers = await atOnce.map(prompts, answer).finally(() => atOnce.clearQueue());

    const replies = answers.map(([, candidates]) => candidates);
    receipt.spend(spentOn(replies));
    const shown = request.candidates && shownCandidates(prompts[0]!.text, answers[0]![1]);
    const totals = { usage: usageOf(...replies), ...shown };
    if (request.stream_options?.include_usage || request.candidates) emit?.({ ...head, choices: [], ...totals });
    return { ...head, choices: answers.flatMap(([choices]) => choices), ...totals };
  };
}

/** The default stopping word ends a formatter's turn, and a text has no turns. */
function limitedTo(served: ServedModel, max_output_tokens: number, { stop }: CompletionRequest): ServedModel {
  const stopping_words = stop ?? served.chosen_stops ?? served.generation_params.stopping_words;
  return { ...served, generation_params: { ...served.generation_params, max_output_tokens, stopping_words } };
}

/** It keeps the token that ended the reply, since lm-eval drops the last entry unseen. */
function columnsOf(scored: TokenLogprob[], offset: number): object {
  const likeliest = ({ logprob, top_logprobs }: TokenLogprob): object | null => {
    const entries = top_logprobs.map((each) => [spelled(each), each.logprob] as const);
    // Of tokens that are spelled alike, such as the special ones, the likeliest stays.
    const distinct = entries.filter(([token], at) => entries.findIndex(([other]) => other === token) === at);
    return Number.isNaN(logprob) ? null : Object.fromEntries(distinct);
  };
  return {
    tokens: scored.map(spelled),
    token_logprobs: scored.map(({ logprob }) => (Number.isNaN(logprob) ? null : logprob)),
    top_logprobs: scored.map(likeliest),
    text_offset: scored.map(({ token }) => (offset += token.length) - token.length),
  };
}

/** Part of a character is spelled as OpenAI does. */
function spelled({ token, bytes }: ScoredToken): string {
  if (!bytes || isUtf8(Uint8Array.from(bytes))) return token;
  return `bytes:${bytes.map((byte) => `\\x${byte.toString(16).padStart(2, '0')}`).join('')}`;
}
