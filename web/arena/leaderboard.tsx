import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Link } from 'wouter-preact';
import type { LeaderboardRow, Status } from '../../client/api.js';
import { frontierOf } from '../../domain/arena/frontier.js';
import { setupLetters } from '../../domain/workload/served-by.js';
import { api } from '../api.js';
import { useLive, useSettled } from '../live.js';
import { Badge, Card, Empty, Loaded, Page, Table } from '../parts/basics.js';
import { Filters } from '../parts/filters.js';
import { Plot } from '../parts/plot.js';
import { scoreColumn } from '../safety/score.js';
import { throughputColumn } from '../profile/throughput.js';
import { labelFilter, useQuery } from '../query.js';
import { figure, pageOf, percent } from '../text.js';

const PAGE_SIZE = 100;

export function Leaderboard(): JSX.Element {
  const [{ judge, status, label }, set] = useQuery();
  const filter = {
    judge: judge === 'model' ? judge : undefined,
    status: status ? [status as Status] : [],
    labels: labelFilter(useSettled(label)),
  } as const;
  const live = useLive(filter, () => api.leaderboard({ ...filter, status: [...filter.status] }));
  return (
    <Page
      title="Leaderboard"
      aside={
        live.data && (
          <span class="muted">
            From {live.data.battles.toLocaleString('en')} {live.data.battles === 1 ? 'battle' : 'battles'}
          </span>
        )
      }
    >
      <Filters>
        <select
          aria-label="Judged by"
          value={judge ?? ''}
          onChange={(event) => set({ judge: event.currentTarget.value })}
        >
          <option value="">People's votes</option>
          <option value="model">Model-judged</option>
        </select>
      </Filters>
      <Loaded live={live}>
        {({ rows, warnings, battles }) => (
          <div class="stack">
            {warnings.map((warning) => (
              <p class="notice">{warning}</p>
            ))}
            {rows.length > 0 ? (
              <RatingsTable rows={rows} />
            ) : (
              <div class="card">
                <Empty>
                  {battles > 0 ? (
                    'No model matches.'
                  ) : (
                    <>
                      There are no battles yet. Vote in the <Link href="/arena">arena</Link>, or run{' '}
                      <code>slipway battles run</code>.
                    </>
                  )}
                </Empty>
              </div>
            )}
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function RatingsTable({ rows }: { rows: LeaderboardRow[] }): JSX.Element {
  const [shown, setShown] = useState(PAGE_SIZE);
  const [chosen, choose] = useState<string>();
  const throughput = throughputColumn(rows);
  const score = scoreColumn(rows);
  const setups = [...setupLetters(rows).keys()];
  const setup = setups.find((each) => each === chosen) ?? setups[0];
  const points = rows
    .filter(({ profiled_on }) => setup === undefined || profiled_on === setup)
    .flatMap(({ throughput_3p7s: x, celo_rating: y, submission_id: label }) =>
      x === null || y === null ? [] : { x, y, label },
    );
  const frontier = frontierOf(points);
  const isUnbeaten = (id: string): boolean => frontier.some(({ label }) => label === id);
  const intervals = rows.slice(0, shown).flatMap(({ interval }) => interval ?? []);
  const least = Math.min(...intervals.map(({ low }) => low));
  const most = Math.max(...intervals.map(({ high }) => high));
  const at = (rating: number): string => `${(100 * (rating - least)) / (most - least || 1)}%`;

  const name = ({ status, submission_id: id, display_name }: LeaderboardRow): JSX.Element => (
    <>
      {status ? <Link href={pageOf(id)}>{display_name}</Link> : display_name}{' '}
      {isUnbeaten(id) && <span class="badge passed">frontier</span>}
    </>
  );
  const bar = ({ interval, celo_rating }: LeaderboardRow): JSX.Element | null =>
    interval && (
      <svg class="interval" aria-hidden="true">
        <line x1={at(interval.low)} x2={at(interval.high)} y1="50%" y2="50%" />
        <circle cx={at(celo_rating!)} cy="50%" r="4" />
      </svg>
    );
  return (
    <>
      <Card
        title="Rating against throughput"
        aside={
          setup && (
            <select aria-label="Profiled on" value={setup} onChange={(event) => choose(event.currentTarget.value)}>
              {setups.map((each) => (
                <option value={each}>{each}</option>
              ))}
            </select>
          )
        }
      >
        {points.length === 0 ? (
          <Empty>No model has both a rating and a throughput yet.</Empty>
        ) : (
          <Plot
            {...{
              label: 'Rating against throughput. The table marks the frontier.',
              x: 'Requests a second within the latency budget',
              y: 'Rating',
              fromZero: false,
            }}
            series={[
              { name: 'Frontier: nothing beats these on both', color: 'good', points: frontier },
              {
                name: 'Others',
                color: 'muted',
                look: 'dots',
                points: points.filter(({ label }) => !isUnbeaten(label)),
              },
            ]}
          />
        )}
      </Card>
      {score.key}
      {throughput.key}
      <div class="card">
        <Table
          label="Ratings"
          rows={rows.slice(0, shown)}
          columns={[
            ['#', (row) => row.rank ?? '–'],
            ['Model', name, 'name'],
            [
              'Rating',
              ({ celo_rating, interval }) => (
                <>
                  {figure(celo_rating, 0)}
                  <small>{interval && `${figure(interval.low, 0)} to ${figure(interval.high, 0)}`}</small>
                </>
              ),
              'number',
            ],
            ['95% interval', bar, 'wide'],
            [
              'Battles',
              (row) => (
                <>
                  {row.num_battles}
                  <small>{row.num_errors > 0 && `${row.num_errors} errors`}</small>
                </>
              ),
              'number wide',
            ],
            ['Won', (row) => percent(row.win_ratio), 'number wide'],
            ['Family-friendly', score.cell, 'number wide'],
            ['Requests/s', throughput.cell, 'number wide'],
            ['Size', (row) => row.model_size ?? '–', 'number wide'],
            ['Status', (row) => row.status && <Badge status={row.status} />, 'wide'],
          ]}
        />
        {rows.length > shown && (
          <div class="actions">
            <button onClick={() => setShown(shown + PAGE_SIZE)}>Show more</button>
          </div>
        )}
      </div>
    </>
  );
}
