/** Gives a number from 0 up to 1. */
type Random = () => number;
/** Draws what a run of weights has in common, and returns a function that draws one of them. */
type Shape = (random: Random) => () => number;

const normal = (random: Random) => random() + random() + random() + random() - 2;
const whole = (random: Random, from: number, to: number) => from + Math.floor(random() * (to - from + 1));
const pick = <Item>(random: Random, items: Item[]) => items[whole(random, 0, items.length - 1)]!;

/** Weights times a power of two from `lowest` to `highest`. */
const sized =
  (lowest: number, highest: number, draw = normal): Shape =>
  (random) => {
    const size = 2 ** whole(random, lowest, highest);
    return () => size * draw(random);
  };

const nearlyConstant: Shape = (random) => {
  const centre = -4 * random();
  const spread = sized(-24, -14)(random);
  return () => centre * (1 + spread());
};

const PLAIN: Record<string, Shape> = {
  normal: sized(-6, -4),
  'heavy-tailed': sized(-8, -4, (random) => normal(random) / (random() + 0.001)),
  // Their scales are subnormal F16s or vanish, so that the levels that the search found are the ones stored.
  small: sized(-26, -10),
  // Their errors underflow, and Q6_K takes some of them for zeros.
  tiny: sized(-70, -40),
  denormal: sized(-149, -118),
  huge: sized(12, 20),
  'all-positive': sized(-6, 2, (random) => random() + 0.5),
  'all-negative': sized(-6, 2, (random) => -random() - 0.5),
  'all-zero': () => () => 0,
  'negative-zero': (random) => {
    const choices = pick(random, [[-0], [0, -0], [0, -0, 1], [0, -0, -1]]);
    return () => pick(random, choices);
  },
  constant: (random) => {
    const weight = normal(random);
    return () => weight;
  },
  // Their fits are rounding noise.
  'nearly constant': nearlyConstant,
  // The large ones make the mins too coarse for the others, whose levels pass 2^22 before they are clamped.
  'far apart': (random) => (random() < 0.2 ? () => -500 : nearlyConstant(random)),
  // On a grid, so that many fall halfway between two levels, and the largest comes with both signs.
  tied: (random) => {
    const most = pick(random, [1, 2, 15, 30, 31, 62, 64]);
    const least = pick(random, [0, -most]);
    return () => whole(random, least, most) / 64;
  },
};

export const SHAPES: Record<string, Shape> = {
  ...PLAIN,
  mixed: (random) => pick(random, Object.values(PLAIN))(random),
};

/** Blocks of 256 weights, the same on every machine. The shape is drawn anew every 16, 32 or 256 of them. */
export function sampleOf(shape: string, blocks: number): Float32Array {
  let state = 1;
  const random = () => (state = (state * 48271) % (2 ** 31 - 1)) / 2 ** 31;
  let draw = () => 0;
  return Float32Array.from({ length: 256 * blocks }, (_, index) => {
    if (index % [16, 32, 256][Math.floor(index / 256) % 3]! === 0) draw = SHAPES[shape]!(random);
    return draw();
  });
}
