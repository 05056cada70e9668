import type { Matchup, Pause } from './api.js';
import { evidenceOfWorse } from './evidence.js';

/** Either model may be the better, so each side has half of the 5%. */
const ENOUGH_EVIDENCE = 40;

export function pauseText({ actor, reason }: Pause): string {
  return `Nothing is retired, promoted or deleted automatically. Paused by ${actor}${reason ? `: ${reason}` : ''}`;
}

/** Whether the two are linked by battles, without which their ratings say nothing of each other. */
export function areLinked({ a, b }: Matchup): boolean {
  return a.group !== null && a.group === b.group;
}

/** Which is better, if their own battles or else their intervals show that. */
export function matchupVerdict(matchup: Matchup, first: string, second: string): string {
  const { a, b, wins, losses } = matchup;
  if (!a.interval || !b.interval) return `${a.interval ? second : first} has fought no battle, so there is no verdict.`;
  if (!areLinked(matchup))
    return 'Their groups have never met, and ratings compare only within one. There is no verdict.';
  const shown = (winner: string, loser: string): string => `${winner} is better than ${loser}, beyond chance.`;
  if (evidenceOfWorse({ wins: losses, losses: wins }) >= ENOUGH_EVIDENCE) return shown(first, second);
  if (evidenceOfWorse({ wins, losses }) >= ENOUGH_EVIDENCE) return shown(second, first);
  if (a.interval.low > b.interval.high) return shown(first, second);
  if (b.interval.low > a.interval.high) return shown(second, first);
  if (a.celo_rating === b.celo_rating) return 'They are level so far.';
  return `${a.celo_rating! > b.celo_rating! ? first : second} leads, but that could be chance.`;
}
