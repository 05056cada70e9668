import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import type { Leaderboard as Board } from '../../client/api.js';
import { isWanted, type RowFilter } from '../../domain/arena/leaderboard.js';
import { pauseText } from '../../domain/arena/text.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Empty, Loaded, Notice, Page } from '../parts/basics.js';
import { Filters, useFilters } from '../parts/filters.js';
import { Model } from '../parts/links.js';
import { aliasPage } from '../paths.js';
import { useQuery } from '../query.js';
import { counted, sentence } from '../text.js';
import { Ratings } from './ratings.js';

export function Leaderboard(): JSX.Element {
  const [query, set] = useQuery();
  const judge = query.judge === 'model' ? 'model' : undefined;
  const filter = useFilters();
  // Whole, since a rank and the frontier must not depend on the filters.
  const live = useLive(judge, () => api.leaderboard({ judge }));
  return (
    <Page
      title="Leaderboard"
      aside={
        live.data && (
          <span class="muted">From {counted(live.data.battles, judge ? 'model-judged battle' : 'battle')}</span>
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
      <Loaded live={live}>{(board) => <Groups board={board} filter={filter} />}</Loaded>
    </Page>
  );
}

function Groups({ board, filter }: { board: Board; filter: RowFilter }): JSX.Element {
  const { rows, warnings, battles, champion, paused } = board;
  const numbers = [...new Set(rows.map(({ group }) => group))].sort((a, b) => (a ?? Infinity) - (b ?? Infinity));
  const shown = numbers.filter((number) => rows.some((row) => row.group === number && isWanted(row, filter)));
  const titleOf = (group: number | null): string =>
    group === null ? 'Not rated yet' : numbers.includes(2) ? `Group ${group}` : 'Ratings';
  return (
    <div class="stack">
      <Notice>{paused && sentence(pauseText(paused))}</Notice>
      {warnings.map((warning) => (
        <Notice>{warning}</Notice>
      ))}
      {champion && (
        <p>
          The alias <Link href={aliasPage(champion.alias)}>{champion.alias}</Link> leads to{' '}
          <Model id={champion.submission_id} />
          {sentence(champion.reason ? `: ${champion.reason}` : '')}
        </p>
      )}
      {(battles === 0 || shown.length === 0) && (
        <div class="card">
          {battles > 0 ? (
            <Empty>No model matches.</Empty>
          ) : (
            <Empty>
              There are no battles yet. Vote in the <Link href="/arena">arena</Link>, or run{' '}
              <code>slipway battles run</code>.
            </Empty>
          )}
        </div>
      )}
      {shown.map((number) => (
        <Ratings
          key={number}
          title={titleOf(number)}
          group={rows.filter(({ group }) => group === number)}
          filter={filter}
          board={board}
        />
      ))}
    </div>
  );
}
