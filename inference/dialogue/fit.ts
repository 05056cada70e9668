import type { Dialogue } from '../../domain/inference/dialogue.js';
import type { Lengths } from '../../domain/inference/lengths.js';
import { longestFit, type Sized } from '../prompt/longest-fit.js';

/**
 * Where history may be cut, drops the oldest exchanges whole, so that no result loses its call. The system message, the
 * tools and the newest exchange always stay, so the input may still be too long.
 */
export async function fitDialogue<Encoded extends Sized>(
  dialogue: Dialogue,
  { cuts_history, input }: Lengths,
  encode: (dialogue: Dialogue) => Promise<Encoded>,
): Promise<Encoded & { truncated: boolean }> {
  const { system, messages, tools } = dialogue;
  if (!cuts_history) return { ...(await encode(dialogue)), truncated: false };
  // Newest first.
  const exchanges: { start: number; characters: number }[] = [];
  let characters = 0;
  for (let start = messages.length - 1; start >= 0; start--) {
    characters += JSON.stringify(messages[start]).length;
    if (start === 0 || messages[start]!.role === 'user') exchanges.push({ start, characters });
  }
  const newest = (count: number): Promise<Encoded> =>
    encode({ ...dialogue, messages: messages.slice(exchanges[count - 1]?.start) });
  const fit = await longestFit(
    { length: exchanges.length, upTo: (count) => exchanges[count - 1]?.characters ?? 0 },
    { budget: input, least: 1, besides: system.length + JSON.stringify(tools).length },
    newest,
  );
  return { ...(fit?.result ?? (await newest(1))), truncated: (fit?.count ?? 1) < exchanges.length };
}
