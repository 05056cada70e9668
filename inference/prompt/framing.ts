// One or two plain texts, as the input of a model that scores or embeds them.
import type { ClassifierScoring } from '../../domain/checkpoint/inspection.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Frame } from '../served.js';

export interface Encoded {
  tokens: number[];
  truncated: boolean;
}

/** `[CLS] first [SEP] second [SEP]`. As in transformers, the longer text loses its end first. */
export function framedForEncoder(
  segments: number[][],
  { opening, closing }: Frame,
  budget: number,
  scoring: ClassifierScoring,
): Encoded {
  const kept = shares(segments, budget - opening.length - closing.length * segments.length);
  const tokens = segments.flatMap((segment, index) => {
    const offset = index === 0 ? 0 : (scoring.second_segment_offset ?? 0);
    return [...segment.slice(0, kept[index]), ...closing].map((token) => token + offset);
  });
  return { tokens: [...opening, ...tokens], truncated: segments.some(({ length }, index) => length > kept[index]!) };
}

/** The score is read at the last token, so a text loses its start. */
export function framedForDecoder(segments: number[][], { opening, closing }: Frame, budget: number): Encoded {
  const kept = shares(segments, budget - (opening.length + closing.length) * segments.length);
  return {
    tokens: segments.flatMap((segment, index) => [
      ...opening,
      ...segment.slice(segment.length - kept[index]!),
      ...closing,
    ]),
    truncated: segments.some(({ length }, index) => length > kept[index]!),
  };
}

/** How many tokens each of one or two texts keeps. The shorter is cut only once both are down to half. */
function shares([first = [], second = []]: number[][], room: number): number[] {
  if (room < 1) throw new Refusal("max_input_tokens leaves no room beside the model's special tokens. Raise it.");
  const [shorter, longer] = [first.length, second.length].sort((a, b) => a - b) as [number, number];
  const forShorter = Math.min(shorter, Math.max(Math.floor(room / 2), room - longer));
  const forLonger = Math.min(longer, room - forShorter);
  return first.length > second.length ? [forLonger, forShorter] : [forShorter, forLonger];
}
