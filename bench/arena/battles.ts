import { appendFileSync, writeFileSync } from 'node:fs';

export const BATTLES = 1_000_000;
const MODELS = 1000;
const POINTS_PER_LOGIT = 400 / Math.LN10;

const SPREAD_POINTS = 150;
const ROWS_PER_WRITE = 10_000;

/** Writes seeded battles between random pairs as CSV, and returns each model's true rating. */
export function writeBattles(file: string): Map<string, number> {
  const random = seeded(7);
  const below = (limit: number): number => Math.floor(random() * limit);
  const normal = (): number => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const ratings = Array.from({ length: MODELS }, () => SPREAD_POINTS * normal());
  const nameOf = (model: number): string => `team-${model % 40}/model-${model}`;

  const row = (at: number): string => {
    const a = below(MODELS);
    const b = (a + 1 + below(MODELS - 1)) % MODELS;
    const share = 1 / (1 + Math.exp((ratings[b]! - ratings[a]!) / POINTS_PER_LOGIT));
    // Close matches tie most. A tie takes equally from both sides, so the expected score is still `share`.
    const tie = share * (1 - share);
    const draw = random();
    const decided = draw < share + tie / 2 ? 'model_a' : 'model_b';
    const winner = draw < tie / 2 ? 'tie' : draw < tie ? 'tie (bothbad)' : decided;
    const question = Array.from({ length: 4 }, () =>
      below(2 ** 32)
        .toString(16)
        .padStart(8, '0'),
    ).join('');
    const time = (1.75e9 + at * 2 + random()).toFixed(4);
    return `${question},${nameOf(a)},${nameOf(b)},${winner},arena_user_${below(50_000)},1,${time}\n`;
  };

  writeFileSync(file, 'question_id,model_a,model_b,winner,judge,turn,tstamp\n');
  for (let from = 0; from < BATTLES; from += ROWS_PER_WRITE)
    appendFileSync(file, Array.from({ length: ROWS_PER_WRITE }, (_, at) => row(from + at)).join(''));
  return new Map(ratings.map((rating, model) => [nameOf(model), rating]));
}

/** Mulberry32. */
function seeded(seed: number): () => number {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), seed | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}
