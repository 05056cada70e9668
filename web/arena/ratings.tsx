import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Link } from 'wouter-preact';
import type { Leaderboard, LeaderboardRow } from '../../client/api.js';
import { frontierOf } from '../../domain/arena/frontier.js';
import { isWanted, type RowFilter } from '../../domain/arena/leaderboard.js';
import { setupLetters } from '../../domain/workload/served-by.js';
import { Badge, Card, Noted, Table } from '../parts/basics.js';
import { Plot, type Series } from '../parts/plot.js';
import { comparePage, pageOf } from '../paths.js';
import { throughputColumn } from '../profile/throughput.js';
import { scoreColumn } from '../safety/score.js';
import { counted, figure, percent, ratingRange, sentence, when } from '../text.js';

const PAGE_SIZE = 100;

interface RatingsProps {
  title: string;
  /** All that have met each other, best first. */
  group: LeaderboardRow[];
  filter: RowFilter;
  board: Pick<Leaderboard, 'champion' | 'paused'>;
}

function pointsOf(rows: LeaderboardRow[]): (Series['points'][number] & { label: string })[] {
  return rows.flatMap(({ throughput_3p7s: x, celo_rating: y, submission_id: label }) =>
    x === null || y === null ? [] : { x, y, label },
  );
}

export function Ratings({ title, group, filter, board: { champion, paused } }: RatingsProps): JSX.Element {
  const [shown, setShown] = useState(PAGE_SIZE);
  const [chosen, choose] = useState<string>();
  const rows = group.filter((row) => isWanted(row, filter));
  const throughput = throughputColumn(rows);
  const score = scoreColumn(rows);
  const setups = [...setupLetters(group).keys()];
  const setup = setups.find((each) => each === chosen) ?? setups[0];
  const isOfSetup = ({ profiled_on }: LeaderboardRow): boolean => setup === undefined || profiled_on === setup;
  const frontier = frontierOf(pointsOf(group.filter((row) => isOfSetup(row) && row.status === 'deployed')));
  const isUnbeaten = (id: string): boolean => frontier.some(({ label }) => label === id);
  const points = pointsOf(rows.filter(isOfSetup));
  const intervals = rows.slice(0, shown).flatMap(({ interval }) => interval ?? []);
  const least = Math.min(...intervals.map(({ low }) => low));
  const most = Math.max(...intervals.map(({ high }) => high));
  const at = (rating: number): string => `${(100 * (rating - least)) / (most - least || 1)}%`;

  const name = ({ status, submission_id: id, display_name, retired }: LeaderboardRow): JSX.Element => (
    <>
      <Link href={status ? pageOf(id) : comparePage(id)}>{display_name}</Link> {status && <Badge status={status} />}{' '}
      {id === champion?.submission_id && <span class="badge running">{champion.alias}</span>}{' '}
      {isUnbeaten(id) && <span class="badge passed">frontier</span>}
      <small>{status ? display_name !== id && id : 'From an imported file'}</small>
      {retired && (
        <small>
          {sentence(retired.reason)}{' '}
          {retired.teardown_after
            ? `It is torn down after ${when(retired.teardown_after)}${paused ? ', once Slipway is resumed' : ''}, unless something needs it.`
            : 'It is not torn down, since retirement is switched off.'}
        </small>
      )}
    </>
  );
  const bar = ({ interval, celo_rating }: LeaderboardRow): JSX.Element | null =>
    interval && (
      <svg class="interval" aria-hidden="true">
        <line x1={at(interval.low)} x2={at(interval.high)} y1="50%" y2="50%" />
        <circle cx={at(celo_rating!)} cy="50%" r="4" />
      </svg>
    );
  const setupChoice = setup && (
    <select aria-label="Profiled on" value={setup} onChange={(event) => choose(event.currentTarget.value)}>
      {setups.map((each) => (
        <option value={each}>{each}</option>
      ))}
    </select>
  );
  return (
    <Card title={title} aside={setupChoice}>
      {points.length > 0 && (
        <Plot
          label="Rating against throughput. The table marks the frontier."
          x="Requests a second within the latency budget"
          y="Rating"
          fromZero={false}
          series={[
            {
              name: 'Frontier: no deployed model beats these on both',
              color: 'good',
              points: points.filter(({ label }) => isUnbeaten(label)).sort((a, b) => a.x - b.x),
            },
            { name: 'Others', color: 'muted', look: 'dots', points: points.filter(({ label }) => !isUnbeaten(label)) },
          ]}
        />
      )}
      {throughput.key}
      <Table
        label={title}
        rows={rows.slice(0, shown)}
        keyOf={(row) => row.submission_id}
        columns={[
          [
            '#',
            (row) =>
              row.celo_rating === null ? '–' : group.findIndex((each) => each.celo_rating === row.celo_rating) + 1,
          ],
          ['Model', name, 'name'],
          ['Rating', (row) => <Noted note={ratingRange(row.interval)}>{figure(row.celo_rating, 0)}</Noted>, 'number'],
          ['95% interval', bar, 'wide'],
          [
            'Battles',
            (row) => <Noted note={row.num_errors > 0 && counted(row.num_errors, 'error')}>{row.num_battles}</Noted>,
            'number wide',
          ],
          ['Won', (row) => percent(row.win_ratio), 'number wide'],
          ['Family-friendly', score.cell, 'number wide'],
          ['Requests/s', throughput.cell, 'number wide'],
          ['Size', (row) => row.model_size ?? '–', 'number wide'],
        ]}
      />
      {score.key}
      {rows.length > shown && (
        <div class="actions">
          <button onClick={() => setShown(shown + PAGE_SIZE)}>Show more</button>
        </div>
      )}
    </Card>
  );
}
