import type { SlipwayClient } from '../../client/api.js';
import type { Leaderboard, Vote } from '../../domain/arena/api.js';
import { WINNERS } from '../../domain/arena/outcomes.js';
import { secondsOf, type Figure } from '../figures.js';
import { flatOut, IN_FLIGHT, latencies, paced } from './paced.js';

const RATE = 500;
const PACED_VOTES = 5000;
const FLAT_OUT_VOTES = 2000;
const SENT_TWICE_EVERY = 10;

export interface Voting {
  figures: Figure[];
  /** Every answer, repeats included. */
  answers: Vote[];
}

/** Holds real battles, and then votes on them: at the target's rate, and as fast as the server goes. */
export async function vote(api: SlipwayClient): Promise<Voting> {
  const battles = await flatOut(PACED_VOTES + FLAT_OUT_VOTES, (at) =>
    api.battle({ chat_history: [{ sender: 'User', message: `Day ${at}. When is high tide?` }] }),
  );
  const answers: Vote[] = [];
  const cast = async (at: number): Promise<void> => {
    const send = (): Promise<Vote> => api.vote(battles[at]!.battle_id, WINNERS[at % WINNERS.length]!);
    // Both at once, as from a double click.
    answers.push(...(await Promise.all(at % SENT_TWICE_EVERY === 0 ? [send(), send()] : [send()])));
  };
  const times = await paced(RATE, (sent) => sent < PACED_VOTES, cast);
  const seconds = await secondsOf(() => flatOut(FLAT_OUT_VOTES, (at) => cast(PACED_VOTES + at)));
  const rate = { name: `votes, ${IN_FLIGHT} in flight`, samples: [FLAT_OUT_VOTES / seconds], unit: 'a second' };
  return { answers, figures: [...latencies(`a vote, at ${RATE} a second`, times), { ...rate, atLeast: RATE }] };
}

/** Holds each voted model's battles, wins and ties to what was sent, and each battle to one answer that counted. */
export function miscounted(answers: Vote[], { rows }: Leaderboard): Figure {
  const votes = [...new Map(answers.map((each) => [each.battle_id, each])).values()];
  const counted = answers.filter((each) => each.counted).map((each) => each.battle_id);
  const once = new Set(counted).size;
  let wrong = counted.length - once + (votes.length - once);
  for (const model of new Set(votes.flatMap((each) => [each.model_a, each.model_b]))) {
    const own = votes.filter((each) => each.model_a === model || each.model_b === model);
    const wins = own.filter((each) => each.winner === (each.model_a === model ? 'model_a' : 'model_b')).length;
    const ties = own.filter(({ winner }) => winner === 'tie' || winner === 'both_bad').length;
    const { num_battles = 0, num_wins = 0, num_ties = 0 } = rows.find((row) => row.submission_id === model) ?? {};
    wrong += Math.abs(num_battles - own.length) + Math.abs(num_wins - wins) + Math.abs(num_ties - ties);
  }
  const name = `lost or doubled of ${votes.length}, ${answers.length - votes.length} of them sent twice`;
  return { name, samples: [wrong], unit: 'votes', atMost: 0 };
}
