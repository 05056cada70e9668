import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import type { SubmissionRecord } from '../../client/api.js';
import { damageText } from '../../domain/support/figures.js';
import { api } from '../api.js';
import { pairsText } from '../forms/values.js';
import { useLive, useSettled } from '../live.js';
import { Card, Loaded, Noted, Table } from '../parts/basics.js';
import { Filters, useFilters } from '../parts/filters.js';
import { AliasBadges, Done } from '../parts/links.js';
import { pageOf } from '../paths.js';
import { throughputColumn } from '../profile/throughput.js';
import { useQuery } from '../query.js';
import { scoreColumn } from '../safety/score.js';
import { figure, titled } from '../text.js';
import { StatusBadge } from './status.js';

const PAGE_SIZE = 50;

/** All that a search looks in, so that no row is found for a reason that it does not show. */
function names(record: SubmissionRecord): JSX.Element {
  const { submission_id: id, display_name, model_repo, source, base_model, request, labels } = record;
  const base = base_model?.model_repo ?? (request.base_model as string | undefined);
  const others = new Set([
    display_name === id ? '' : id,
    model_repo,
    source,
    base && `adapter of ${base}`,
    pairsText(labels, ', '),
  ]);
  return (
    <Noted note={[...others].filter(Boolean).join(' · ')}>
      <Link href={pageOf(id)}>{display_name}</Link> <AliasBadges record={record} />
    </Noted>
  );
}

function standing(record: SubmissionRecord): JSX.Element {
  const place = record.waiting[0]?.place;
  return (
    <Noted note={place ? `Number ${place} in the queue` : record.stage && titled(record.stage)}>
      <StatusBadge record={record} />
    </Noted>
  );
}

export function SubmissionTable({ rows }: { rows: SubmissionRecord[] }): JSX.Element {
  const throughput = throughputColumn(rows);
  const hasGroups = rows.some(({ celo_group }) => Number(celo_group) > 1);
  const score = scoreColumn(rows);
  return (
    <>
      {throughput.key}
      <Table
        label="Submissions"
        rows={rows}
        empty="No submission matches."
        keyOf={(row) => row.submission_id}
        columns={[
          ['Model', names, 'name'],
          ['Status', standing],
          [
            'Rating',
            (row) => (
              <Noted note={hasGroups && row.celo_group && `in group ${row.celo_group}`}>
                {figure(row.celo_rating, 0)}
              </Noted>
            ),
            'number wide',
          ],
          ['Family-friendly', score.cell, 'number wide'],
          ['Requests/s', throughput.cell, 'number wide'],
          [
            'Size',
            (row) => (
              <Noted note={row.quality_check && `${row.quantization}: ${damageText(row.quality_check)}`}>
                {row.model_size ?? '–'}
              </Noted>
            ),
            'number wide',
          ],
          ['Submitted', (row) => <Done at={row.timestamp} by={row.developer_uid} />, 'wide'],
        ]}
      />
      {hasGroups && <p class="muted">Ratings compare only within a group of models that have met.</p>}
      {score.key}
    </>
  );
}

export function Submissions(): JSX.Element {
  const [{ q = '', before }, set] = useQuery();
  const filter = { ...useFilters(), q: useSettled(q).trim() || undefined, before: Number(before) || undefined };
  const live = useLive(filter, () => api.page({ ...filter, limit: PAGE_SIZE }));
  const turnTo = (next: number | null): void => {
    set({ before: String(next ?? '') }, { replace: false });
    document.getElementById('search')!.focus();
  };
  return (
    <Card title="Submissions">
      <Filters>
        <input
          id="search"
          type="search"
          aria-label="Search"
          placeholder="Search by id, name, repo, alias or developer"
          maxLength={200}
          value={q}
          onInput={({ currentTarget: { value } }) => set({ q: value, before: '' })}
        />
      </Filters>
      <Loaded live={live}>
        {({ submissions, next }) => (
          <>
            <SubmissionTable rows={submissions} />
            {(before || next !== null) && (
              <div class="actions">
                <button disabled={!before} onClick={() => turnTo(null)}>
                  Newest
                </button>
                <button disabled={next === null} onClick={() => turnTo(next)}>
                  Older
                </button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
