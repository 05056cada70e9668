import type { BattleLog } from '../log.js';
import { A_FAILS, A_WINS, B_FAILS, B_WINS, type BattleJudge } from '../outcomes.js';

/** One entry for each two models that have met. */
export interface Pairs {
  models: number;
  first: Uint32Array;
  second: Uint32Array;
  battles: Float32Array;
  /** The first's wins, with a tie as half. */
  points: Float32Array;
  ties: Uint32Array;
}

export type Totals = Record<'battles' | 'wins' | 'ties' | 'errors', Uint32Array>;

export function tally(log: BattleLog, judges: readonly BattleJudge[]): { pairs: Pairs; totals: Totals } {
  const models = log.names.length;
  const zeros = (): Uint32Array => new Uint32Array(models + 1);
  const totals = { battles: zeros(), wins: zeros(), ties: zeros(), errors: zeros() };
  const starts = zeros();
  log.each(judges, (a, b, outcome) => {
    if (outcome >= A_FAILS) return void totals.errors[outcome === B_FAILS ? b : a]!++;
    starts[Math.min(a, b) + 1]!++;
    totals.battles[a]!++;
    totals.battles[b]!++;
    if (outcome <= B_WINS) return void totals.wins[outcome === A_WINS ? a : b]!++;
    totals.ties[a]!++;
    totals.ties[b]!++;
  });

  // A counting sort by the lower model. Each entry is the higher, with the lower's half-points in two bits.
  for (let model = 0; model < models; model++) starts[model + 1]! += starts[model]!;
  const next = starts.slice();
  const sorted = new Uint32Array(starts[models]!);
  log.each(judges, (a, b, outcome) => {
    if (outcome >= A_FAILS) return;
    const halves = outcome > B_WINS ? 1 : (outcome === A_WINS) === a < b ? 2 : 0;
    sorted[next[Math.min(a, b)]!++] = (Math.max(a, b) << 2) | halves;
  });

  const most = Math.min(sorted.length, (models * (models - 1)) / 2);
  const first = new Uint32Array(most);
  const second = new Uint32Array(most);
  const battles = new Float32Array(most);
  const points = new Float32Array(most);
  const ties = new Uint32Array(most);
  const pairOf = new Int32Array(models).fill(-1);
  let count = 0;
  for (let model = 0; model < models; model++) {
    const own = count;
    for (const entry of sorted.subarray(starts[model], starts[model + 1])) {
      const other = entry >>> 2;
      if (pairOf[other]! < own) {
        first[count] = model;
        second[count] = other;
        pairOf[other] = count++;
      }
      battles[pairOf[other]!]!++;
      points[pairOf[other]!]! += (entry & 3) / 2;
      ties[pairOf[other]!]! += entry & 1;
    }
  }
  const cut = { first: first.subarray(0, count), second: second.subarray(0, count), ties: ties.subarray(0, count) };
  return { pairs: { models, ...cut, battles: battles.subarray(0, count), points: points.subarray(0, count) }, totals };
}

/** Models that are linked by battles, directly or through others. The largest first; one that has not fought is in none. */
export function groupsOf({ models, first, second }: Pairs, { battles }: Totals): number[][] {
  const parents = Uint32Array.from({ length: models }, (_, model) => model);
  const rootOf = (model: number): number => {
    while (parents[model] !== model) model = parents[model] = parents[parents[model]!]!;
    return model;
  };
  for (let pair = 0; pair < first.length; pair++) parents[rootOf(first[pair]!)] = rootOf(second[pair]!);
  const groups = new Map<number, number[]>();
  for (let model = 0; model < models; model++) {
    if (battles[model] === 0) continue;
    if (!groups.has(rootOf(model))) groups.set(rootOf(model), []);
    groups.get(rootOf(model))!.push(model);
  }
  return [...groups.values()].sort((a, b) => b.length - a.length);
}
