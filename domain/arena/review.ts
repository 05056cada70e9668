import type { Decision } from './api.js';
import { evidenceOfWorse } from './evidence.js';
import type { Score } from './log.js';
import type { ArenaSettings } from './settings.js';

/** No key can have this name, so a status that it wrote is one that the arena may follow with a teardown. */
export const ARENA_ACTOR = 'the arena';

/** A deployed or inactive submission, as the review needs it. Times are seconds. */
export interface Entrant {
  id: string;
  phase: number;
  role: 'chat' | 'reward' | 'retired';
  /** Since its status changed or, for a reward model, it was last used. */
  idle: number;
  /** The lower end of its rating's interval. */
  standing?: { low: number; group: number | null };
  /** Since it was deployed. */
  score: Score;
  /** Against the champion, if it may challenge that. */
  challenge?: Score;
  /** Why it must stay, whatever its record. */
  protection?: string;
  /** Why it may not be promoted. */
  unsafe?: string;
}

/** What the evidence calls for, whether or not the operator has enabled it. */
export function review(entrants: Entrant[], champion: string | undefined, settings: ArenaSettings): Decision[] {
  const promotions = promotionsOf(entrants, champion, settings);
  const { keep_top } = settings.retirement;
  // By the lower end, so that a newcomer with one lucky vote pushes nobody out; and only among those who have met.
  const rated = entrants.filter(({ role, standing }) => role === 'chat' && standing);
  const isTop = ({ standing: own }: Entrant): boolean =>
    rated.filter(({ standing }) => standing!.group === own!.group && standing!.low > own!.low).length < keep_top;
  const top = new Set(rated.filter(isTop));

  const retirements = entrants.flatMap((entrant): Decision | [] => {
    const { id, phase, role, protection } = entrant;
    const reason = whyRetire(entrant, settings);
    if (!reason) return [];
    const spared =
      protection ??
      (top.has(entrant) ? `it is among the top ${keep_top}` : undefined) ??
      (id === settings.anchor && role === 'chat' ? 'it is the anchor' : undefined) ??
      (promotions.some((each) => each.submission_id === id) ? 'it has beaten the champion' : null);
    return { submission_id: id, phase, action: role === 'retired' ? 'teardown' : 'deactivate', reason, spared };
  });
  return [...promotions, ...retirements];
}

function whyRetire({ role, idle, score }: Entrant, { alpha, retirement }: ArenaSettings): string | undefined {
  const { grace, unused_reward_ttl, battle_budget } = retirement;
  if (role === 'retired') return idle >= grace ? `its grace period of ${spanOf(grace)} is over` : undefined;
  if (role === 'reward') {
    return idle >= unused_reward_ttl
      ? `expired: nobody has used this reward model for ${spanOf(unused_reward_ttl)}`
      : undefined;
  }
  const evidence = evidenceOfWorse(score);
  if (evidence >= 1 / alpha) return `underperforming: ${recordOf(score)}. ${weighed(evidence, 1 / alpha)}`;
  if (score.wins + score.losses + score.ties < battle_budget) return undefined;
  return `expired: it has used its budget of ${battle_budget} battles without being shown worse: ${recordOf(score)}`;
}

/** Each challenger has its own chance of a false win, so the bar rises with their number. At most one is not spared. */
function promotionsOf(entrants: Entrant[], champion: string | undefined, { alpha }: ArenaSettings): Decision[] {
  const challengers = entrants.filter(({ challenge }) => challenge);
  const needed = challengers.length / alpha;
  const proven = challengers
    .map((each) => ({
      ...each,
      evidence: evidenceOfWorse({ wins: each.challenge!.losses, losses: each.challenge!.wins }),
    }))
    .filter(({ evidence }) => evidence >= needed)
    .sort((a, b) => b.evidence - a.evidence);
  const best = proven.find(({ unsafe }) => !unsafe);
  return proven.map(({ id, phase, challenge, evidence, unsafe }) => ({
    submission_id: id,
    phase,
    action: 'promote',
    reason: `it beats ${champion}: ${recordOf(challenge!)}. ${weighed(evidence, needed)}`,
    spared: unsafe ?? (id === best?.id ? null : `the evidence for ${best?.id} is stronger`),
  }));
}

function recordOf({ wins, losses, ties }: Score): string {
  return `${wins} won, ${losses} lost and ${ties} tied of ${wins + losses + ties} battles`;
}

function weighed(evidence: number, needed: number): string {
  const shown = (odds: number): string => (odds < 1e6 ? String(Number(odds.toPrecision(3))) : 'over a million');
  return `The evidence is ${shown(evidence)} to 1, where ${shown(needed)} is enough`;
}

function spanOf(seconds: number): string {
  if (seconds % 86_400 === 0) return `${seconds / 86_400} d`;
  return seconds % 3600 === 0 ? `${seconds / 3600} h` : `${seconds} s`;
}
