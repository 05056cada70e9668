import type { Answer } from '../../adapters/engine/engine.js';

/** An engine scores all that it wrote. A chat gives the scores of its text, without thinking, calls or what ended it. */
export function withTextLogprobs<Reply extends Answer>(answer: Reply): Reply {
  const { text, reasoning, logprobs } = answer;
  if (!logprobs) return answer;
  const pieces = logprobs.map(({ bytes, token }) => (bytes ? Buffer.from(bytes) : Buffer.from(token)));
  const written = Buffer.concat(pieces);
  const afterThinking = reasoning ? written.indexOf(reasoning) + Buffer.byteLength(reasoning) : 0;
  const found = written.indexOf(text, afterThinking);
  // It is not found if it has a stray byte, which has become U+FFFD.
  const start = found < 0 ? afterThinking : found;
  const end = start + Buffer.byteLength(text);
  let at = 0;
  const kept = logprobs.filter((_, index) => {
    const from = at;
    at += pieces[index]!.length;
    return from < end && at > start;
  });
  return { ...answer, logprobs: text ? kept : [] };
}
