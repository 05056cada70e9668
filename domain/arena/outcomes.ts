export const WINNERS = ['model_a', 'model_b', 'tie', 'both_bad'] as const;
export type Winner = (typeof WINNERS)[number];

/** Stored by position, so add only at the end. An error is no battle, and is counted apart. */
export const OUTCOMES = [...WINNERS, 'error_a', 'error_b'] as const;
export const A_WINS = 0;
export const B_WINS = 1;
export const A_FAILS = 4;
export const B_FAILS = 5;

/** People's votes and a model's are never rated together, unless retirement is told to. */
export const JUDGES = ['people', 'model'] as const;
export type BattleJudge = (typeof JUDGES)[number];

export interface BattleOutcome {
  model_a: string;
  model_b: string;
  outcome: (typeof OUTCOMES)[number];
}

/** Numbers in a row: the two models, the outcome, and the two halves of the key that makes an import count once. */
export const ROW = 5;

/** Outcomes as they are stored. A row each would make a million of them slow to write and to read. */
export interface PackedOutcomes {
  /** JSON. A row's models are positions in this list. */
  names: string;
  /** Little-endian 32-bit numbers, in base64. */
  data: string;
  /** Likewise, each row's time in milliseconds as a double, or 0. Only an import has them. */
  times: string | null;
}

export function packRows(rows: Uint32Array, nameOf: (model: number) => string, times?: Float64Array): PackedOutcomes {
  const own = new Map<number, number>();
  const packed = rows.slice();
  for (let at = 0; at < rows.length; at += ROW) {
    for (const side of [at, at + 1]) {
      if (!own.has(rows[side]!)) own.set(rows[side]!, own.size);
      packed[side] = own.get(rows[side]!)!;
    }
  }
  return {
    names: JSON.stringify([...own.keys()].map(nameOf)),
    data: Buffer.from(packed.buffer).toString('base64'),
    times: times?.some(Boolean) ? Buffer.from(times.slice().buffer).toString('base64') : null,
  };
}

export function packOutcomes(outcomes: BattleOutcome[]): PackedOutcomes {
  const names = [...new Set(outcomes.flatMap(({ model_a, model_b }) => [model_a, model_b]))];
  const rows = outcomes.flatMap((each) => [
    names.indexOf(each.model_a),
    names.indexOf(each.model_b),
    OUTCOMES.indexOf(each.outcome),
    0,
    0,
  ]);
  return packRows(Uint32Array.from(rows), (model) => names[model]!);
}

export function unpack({ names, data, times }: PackedOutcomes): {
  names: string[];
  rows: Uint32Array;
  times?: Float64Array;
} {
  const bytesOf = (base64: string): ArrayBuffer => new Uint8Array(Buffer.from(base64, 'base64')).buffer;
  return {
    names: JSON.parse(names) as string[],
    rows: new Uint32Array(bytesOf(data)),
    times: times === null ? undefined : new Float64Array(bytesOf(times)),
  };
}
