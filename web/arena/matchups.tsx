import type { JSX } from 'preact';
import type { Matchup } from '../../client/api.js';
import { areLinked, matchupVerdict } from '../../domain/arena/text.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Card, Figures, Loaded, Notice } from '../parts/basics.js';
import { counted, figure, ratingRange } from '../text.js';

const TITLES = { people: "By people's votes", model: "By a model's judgement" };

export function Matchups({ first, second }: { first: string; second: string }): JSX.Element {
  const live = useLive([first, second], () => api.matchups(first, second));
  if (first === second) return <Notice>{`Both are ${first}.`}</Notice>;
  return (
    <Loaded live={live}>
      {(matchups) =>
        matchups
          .filter(({ judge, a, b }) => judge === 'people' || a.num_battles + b.num_battles > 0)
          .map((matchup) => <Verdict key={matchup.judge} matchup={matchup} first={first} second={second} />)
      }
    </Loaded>
  );
}

function Verdict({ matchup, first, second }: { matchup: Matchup; first: string; second: string }): JSX.Element {
  const { judge, a, b, wins, losses, ties } = matchup;
  const rating = (name: string, { celo_rating, interval, num_battles }: Matchup['a']): [string, string, string] => [
    `Rating of ${name}`,
    figure(celo_rating, 0),
    `${ratingRange(interval)} at 95%, from ${counted(num_battles, 'battle')}`,
  ];
  return (
    <Card title={TITLES[judge]}>
      <p>
        <strong>{matchupVerdict(matchup, first, second)}</strong>
      </p>
      {areLinked(matchup) && (
        <>
          <p>
            {wins + losses + ties > 0
              ? `Against each other, ${first} won ${wins} and ${second} won ${losses}, with ${counted(ties, 'tie')}.`
              : 'They have not met each other, so this rests on their battles with others.'}
          </p>
          <Figures figures={[rating(first, a), rating(second, b)]} />
        </>
      )}
    </Card>
  );
}
