// What the scores show. Each test's share of the 5% is cut by how many models there are, and how often it is looked at.
import { pairedDifference, type Difference, type Scores } from '../statistics/means.js';
import type { Judgement } from './comparison.js';
import { differenceText, marginText } from './text.js';

export interface Entrant {
  id: string;
  /** Of the set's first examples: all, unless it was stopped early. None if it could not be evaluated. */
  scores: Scores;
  /** Why it may not be recommended, whatever its scores. */
  unfit?: string;
}

export interface Field<Each extends Entrant = Entrant> {
  entrants: Each[];
  baseline: string | null;
  /** The examples in the set. */
  total: number;
}

export interface Verdicts {
  judgements: Map<string, Judgement>;
  reference: string | null;
  recommended: string | null;
  recommendation: string;
}

const ERROR_RATE = 0.05;
const FIRST_LOOK = 20;

const lengthOf = ({ scores }: Entrant): number => scores.values.length;

/** The numbers of examples after which a model may be stopped, and then the whole set. */
export function looksAt(total: number): number[] {
  const looks: number[] = [];
  for (let count = FIRST_LOOK; count * 1.25 <= total; count *= 2) looks.push(count);
  return [...looks, total];
}

/** Of a test's chance of error, a third is for the early looks together. */
function shareOfLook(count: number, total: number): number {
  const early = looksAt(total).length - 1;
  return early === 0 ? 1 : count < total ? 1 / 3 / early : 2 / 3;
}

/** A model that an early look has shown to be better than this one. */
export function beatenBy(entrant: Entrant, { entrants, total }: Field): Entrant | undefined {
  const early = looksAt(total).slice(0, -1);
  // A winner has to beat each of the others, so its chance of doing so by luck is that of one test.
  const tail = (ERROR_RATE / entrants.length) * shareOfLook(0, total);
  const isShownBy = (other: Entrant, count: number): boolean =>
    count <= Math.min(lengthOf(entrant), lengthOf(other)) &&
    pairedDifference(entrant.scores, other.scores, count, tail).high < 0;
  return entrants.find((other) => other !== entrant && !other.unfit && early.some((count) => isShownBy(other, count)));
}

/** Why `candidate` is not shown to be within `margin` of `incumbent`, at 95% over so many `tries`. Undefined if it is. */
export function whyNotWithin(
  candidate: Scores,
  incumbent: Scores,
  { margin, total, tries = 1 }: { margin: number; total: number; tries?: number },
): string | undefined {
  const count = Math.min(candidate.values.length, incumbent.values.length);
  const difference = pairedDifference(candidate, incumbent, count, ERROR_RATE / tries);
  if (count === total && difference.low >= -margin) return undefined;
  const said = `it differs by ${differenceText(shown(difference), candidate.isShare)} on ${count} examples`;
  const allowed = `a loss of ${marginText(margin, candidate.isShare)}`;
  if (difference.high < -margin) return `${said}, which is more than ${allowed}`;
  if (count < total) return `${said}, and the set has ${total}`;
  const more = difference.mean > -margin && difference.moreFor(-margin);
  return `${said}, which does not rule out ${allowed}${more ? `. About ${more} more examples would` : ''}`;
}

export function verdictsOf(field: Field): Verdicts {
  const { entrants, baseline, total } = field;
  const base = entrants.find(({ id }) => id === baseline);
  const candidates = entrants.filter((each) => each !== base);
  const finished = candidates.filter((each) => lengthOf(each) === total && !each.unfit);
  const leaders = finished.sort((a, b) => pairedDifference(b.scores, a.scores, total, ERROR_RATE).mean);
  const reference = base ?? leaders[0];
  // A leader is chosen after the fact, so every pair counts.
  const tests = Math.max(1, base ? candidates.length : (entrants.length * (entrants.length - 1)) / 2);
  const against = (entrant: Entrant, other: Entrant): Difference | undefined => {
    const count = Math.min(lengthOf(entrant), lengthOf(other));
    const tail = (ERROR_RATE / 2 / tests) * shareOfLook(count, total);
    return count > 0 ? pairedDifference(entrant.scores, other.scores, count, tail) : undefined;
  };

  const judge = (entrant: Entrant): Judgement => {
    const better = lengthOf(entrant) < total && entrant !== base ? beatenBy(entrant, field) : undefined;
    const note =
      entrant.unfit ??
      (better ? `Stopped after ${lengthOf(entrant)} examples, which showed it worse than ${better.id}` : null);
    const difference = reference && reference !== entrant ? against(entrant, reference) : undefined;
    if (!difference)
      return { verdict: entrant === base ? 'baseline' : 'undecided', difference: null, more_examples: null, note };
    const isWorse = difference.high < 0 || (better !== undefined && (!base || better === base));
    const verdict = isWorse ? 'worse' : difference.low > 0 ? 'better' : 'undecided';
    const more_examples = verdict === 'undecided' && !better ? difference.moreFor(0) : null;
    return { verdict, difference: shown(difference), more_examples, note };
  };
  const judgements = new Map(entrants.map((entrant) => [entrant.id, judge(entrant)]));
  const verdictOf = ({ id }: Entrant): Judgement['verdict'] => judgements.get(id)!.verdict;
  const rivals = candidates.filter(
    (each) => lengthOf(each) > 0 && each !== reference && (!each.unfit || verdictOf(each) === 'worse'),
  );
  const beatsAll = rivals.length > 0 && rivals.every((each) => verdictOf(each) === 'worse');
  if (reference && !base && beatsAll) judgements.get(reference.id)!.verdict = 'better';

  const winner = leaders.find((each) => verdictOf(each) === 'better');
  const peers = leaders.filter((each) => winner && each !== winner && against(each, winner)!.high >= 0);
  const closest = leaders.find((each) => each !== reference && verdictOf(each) === 'undecided');
  const sentence = (): string => {
    if (base && lengthOf(base) === 0) return 'There is no baseline to compare with.';
    if (winner) {
      const { difference } = judgements.get(winner.id)!;
      const lead =
        base && difference
          ? `${base.id} by ${differenceText(difference, winner.scores.isShare)}`
          : 'each of the others';
      const tie =
        peers.length > 0 ? ` These examples cannot tell it from ${peers.map(({ id }) => id).join(' or ')}.` : '';
      return `Ship ${winner.id}: it is better than ${lead}.${tie}`;
    }
    if (base && beatsAll)
      return `Keep ${base.id}: ${rivals.length > 1 ? 'every candidate is' : `${rivals[0]!.id} is`} worse.`;
    if (!reference || !closest)
      return entrants.length > 1
        ? 'Too few models could be evaluated to choose one.'
        : 'It has no rival to be compared with.';
    const more = judgements.get(closest.id)!.more_examples;
    const remedy =
      more === null ? 'They score the same.' : `About ${more.toLocaleString('en-US')} more examples would.`;
    return `These examples cannot tell ${closest.id} from ${reference.id}. ${remedy}`;
  };
  const missing = entrants.filter((each) => lengthOf(each) === 0).map(({ id }) => id);
  const caveat = missing.length > 0 && entrants.length > 1 ? ` Not evaluated: ${missing.join(', ')}.` : '';
  const recommended = winner?.id ?? (base && beatsAll ? base.id : null);
  return { judgements, reference: reference?.id ?? null, recommended, recommendation: sentence() + caveat };
}

function shown({ mean, low, high }: Difference): NonNullable<Judgement['difference']> {
  return { mean, interval: [low, high] };
}
