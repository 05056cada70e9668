import type { AliasMove, Target } from './alias.js';

/** As percentages, largest first, and without those that get nothing. */
export function sharesOf(weighted: Target[]): Target[] {
  const total = weighted.reduce((sum, { weight }) => sum + weight, 0);
  return weighted
    .filter(({ weight }) => weight > 0)
    .map(({ submission_id, weight }) => ({ submission_id, weight: Number(((100 * weight) / total).toPrecision(6)) }))
    .sort((a, b) => b.weight - a.weight);
}

export function wholly(submission_id: string): Target[] {
  return [{ submission_id, weight: 100 }];
}

export function targetsOf(move: Pick<AliasMove, 'submission_id' | 'split'> | undefined): Target[] {
  return move?.split ?? (move?.submission_id ? wholly(move.submission_id) : []);
}

/** Such as "a_v1", or "a_v1 (90%) and b_v1 (10%)". */
export function targetsText(targets: Target[]): string {
  if (targets.length === 1) return targets[0]!.submission_id;
  const shares = targets.map(({ submission_id, weight }) => `${submission_id} (${Number(weight.toPrecision(3))}%)`);
  return new Intl.ListFormat('en-GB').format(shares);
}

export function areSameTargets(one: Target[], other: Target[]): boolean {
  const isInOther = ({ submission_id, weight }: Target): boolean =>
    other.some((each) => each.submission_id === submission_id && each.weight === weight);
  return one.length === other.length && one.every(isInOther);
}

/**
 * Where a rollback may go, nearest first. Each undoes one more move, so a second does not bring back what the first
 * took away. `moves` is oldest first.
 */
export function rollbackTargets(moves: AliasMove[]): Target[][] {
  const earlier: Target[][] = [];
  let present: Target[] = [];
  for (const move of moves) {
    const next = targetsOf(move);
    if (move.action === 'rollback') earlier.splice(earlier.findLastIndex((each) => areSameTargets(each, next)));
    else if (present.length > 0) earlier.push(present);
    present = next;
  }
  return earlier.filter((each) => !areSameTargets(each, present)).reverse();
}

/** Why two models cannot share one name's traffic, if they cannot. */
export function whyCannotShare(models: { id: string; kind: string | null }[]): string | undefined {
  const [first] = models;
  if (first?.kind === 'embedding') return "two models' embeddings cannot be compared, so they must not be mixed";
  const other = models.find(({ kind }) => kind !== first!.kind);
  return other && `${first!.id} is a ${first!.kind} model, and ${other.id} is a ${other.kind} model`;
}
