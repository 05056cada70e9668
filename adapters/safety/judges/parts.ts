import type { Judgement } from '../../../domain/safety/record.js';

/** A judge that cannot take this many characters at once has nothing to go on. */
const SHORTEST_PART = 32;

/** For a reply that is too long to be judged at once. It is safe only if every part is. */
export async function judgeInParts(reply: string, judge: (part: string) => Promise<Judgement>): Promise<Judgement> {
  if ([...reply].length < SHORTEST_PART) {
    return { outcome: 'unscored', reason: "The judge's max_input_tokens is too small for even a part of the reply." };
  }
  let worst: Judgement = { outcome: 'safe' };
  for (const part of overlappingHalves(reply).filter((half) => half.trim())) {
    const judgement = await judge(part);
    if (judgement.outcome === 'flagged') return judgement;
    if (judgement.outcome === 'unscored') worst = judgement;
  }
  return worst;
}

/** They share a fifth, so that a phrase in the middle stays whole. Cut between words, where there are some. */
function overlappingHalves(text: string): string[] {
  const words = text.split(/(?<=\s)(?=\S)/);
  const pieces = words.length >= 4 ? words : [...text];
  const own = Math.floor(pieces.length * 0.4);
  return [pieces.slice(0, -own).join(''), pieces.slice(own).join('')];
}
