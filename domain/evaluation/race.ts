import { beatenBy, looksAt, type Entrant, type Field } from './verdicts.js';

export interface Runner extends Entrant {
  /** It is deployed or on its way, and not waiting for room. The others keep pace with it. */
  isAtHand: boolean;
  hasFailed: boolean;
  /** It has yet to answer all that it was asked. If it were stopped now, it would have no score. */
  isUnderWay: boolean;
}

/** `beaten` and `finished` need no more answers. A number is how many examples it should be scored on next. */
export type Move = 'failed' | 'beaten' | 'finished' | 'wait' | number;

/** What each model does next. They go on in step where they can, so that none answers more than its rivals give cause for. */
export function nextMoves(field: Field<Runner>): Map<string, Move> {
  const { entrants, baseline, total } = field;
  const doneBy = ({ scores }: Runner): number => scores.values.length;
  const ended = new Map<string, Move>();
  for (const runner of entrants) {
    if (runner.hasFailed) ended.set(runner.id, 'failed');
    else if (doneBy(runner) === total) ended.set(runner.id, 'finished');
    else if (runner.id !== baseline && !runner.isUnderWay && beatenBy(runner, field)) ended.set(runner.id, 'beaten');
  }
  const base = entrants.find(({ id }) => id === baseline);
  const outlasts = (other: Runner): boolean =>
    other !== base && (!ended.has(other.id) || doneBy(other) > doneBy(base!));
  if (base && !ended.has(base.id) && !base.isUnderWay && !entrants.some(outlasts)) ended.set(base.id, 'finished');

  const live = entrants.filter(({ id }) => !ended.has(id));
  const pace = Math.min(...live.filter(({ isAtHand }) => isAtHand).map(doneBy));
  const looks = entrants.length > 1 ? looksAt(total) : [total];
  const next = (runner: Runner): Move =>
    doneBy(runner) > pace ? 'wait' : looks.find((count) => count > doneBy(runner))!;
  return new Map(entrants.map((runner) => [runner.id, ended.get(runner.id) ?? next(runner)]));
}
