/** What was made of some number of pieces, and its length in tokens. */
export interface Sized {
  tokens: { length: number };
}

export interface Limits {
  budget: number;
  /** The fewest pieces that will do. */
  least: number;
  /** About how many characters the result has with none. */
  besides: number;
}

interface Point {
  count: number;
  tokens: number;
}

const CHARACTERS_A_TOKEN = 4;
/** After this many, every other try halves the range, so that no text makes the search crawl. */
const GUESSES = 4;

/**
 * The most pieces, from the first on, whose result is within `budget`. `upTo` gives the characters in so many. Each try
 * asks the engine's tokenizer, so the next is aimed by what the last ones weighed, and none is much over the budget.
 */
export async function longestFit<Result extends Sized>(
  pieces: { length: number; upTo: (count: number) => number },
  { budget, least, besides }: Limits,
  attempt: (count: number) => Promise<Result>,
): Promise<{ result: Result; count: number } | undefined> {
  const upTo = (count: number): number => besides + pieces.upTo(count);
  let best: (Point & { result: Result }) | undefined;
  let over: Point | undefined;

  for (let tries = 0; ; tries++) {
    const low = best ? best.count + 1 : least;
    const high = over ? over.count - 1 : pieces.length;
    if (low > high) return best;
    const known = best ?? over;
    let characters = known ? (upTo(known.count) * budget) / Math.max(1, known.tokens) : budget * CHARACTERS_A_TOKEN;
    if (best && over) {
      const share = (budget + 0.5 - best.tokens) / (over.tokens - best.tokens);
      characters = upTo(best.count) + share * (upTo(over.count) - upTo(best.count));
    }
    let count = low;
    while (count < high && upTo(count + 1) <= characters) count++;
    if (tries >= GUESSES && tries % 2 === 1) count = over ? (low + high) >> 1 : Math.min(high, 2 * low);

    const result = await attempt(count);
    const point = { count, tokens: result.tokens.length };
    if (point.tokens <= budget) best = { ...point, result };
    else over = point;
  }
}
