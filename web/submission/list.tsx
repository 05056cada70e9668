import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import type { Status, SubmissionRecord } from '../../client/api.js';
import { damageText } from '../../domain/support/figures.js';
import { api } from '../api.js';
import { useLive, useSettled } from '../live.js';
import { Badge, Empty, Loaded, Page, Table, type Column } from '../parts/basics.js';
import { Filters } from '../parts/filters.js';
import { scoreColumn } from '../safety/score.js';
import { throughputColumn } from '../profile/throughput.js';
import { labelFilter, useQuery } from '../query.js';
import { ago, figure, pageOf, titled } from '../text.js';

const PAGE_SIZE = 50;

type Cell = (row: SubmissionRecord) => JSX.Element | string;

const columnsWith = (score: Cell, throughput: Cell): Column<SubmissionRecord>[] => [
  [
    'Model',
    ({ submission_id, display_name, model_repo, aliases }) => (
      <>
        <Link href={pageOf(submission_id)}>{display_name}</Link>{' '}
        {aliases.map((alias) => (
          <span class="badge">{alias}</span>
        ))}
        <small>{display_name === submission_id ? model_repo : submission_id}</small>
      </>
    ),
    'name',
  ],
  [
    'Status',
    ({ status, health, stage, waiting: [wait] }) => (
      <>
        <Badge status={status} health={health} />
        <small>{wait?.place ? `Number ${wait.place} in the queue` : stage && titled(stage)}</small>
      </>
    ),
  ],
  ['Rating', (row) => figure(row.celo_rating, 0), 'number wide'],
  ['Family-friendly', score, 'number wide'],
  ['Requests/s', throughput, 'number wide'],
  [
    'Size',
    ({ model_size, quantization, quality_check }) => (
      <>
        {model_size ?? '–'}
        <small>{quality_check && `${quantization}: ${damageText(quality_check)}`}</small>
      </>
    ),
    'number wide',
  ],
  [
    'Submitted',
    (row) => (
      <>
        <time title={row.timestamp}>{ago(row.timestamp)}</time>
        <small>by {row.developer_uid}</small>
      </>
    ),
    'wide',
  ],
];

function SubmissionTable({ rows }: { rows: SubmissionRecord[] }): JSX.Element {
  const { cell, key } = throughputColumn(rows);
  const score = scoreColumn(rows);
  return (
    <>
      {key}
      <Table label="Submissions" rows={rows} columns={columnsWith(score.cell, cell)} />
      {score.key}
    </>
  );
}

export function Submissions(): JSX.Element {
  const [{ q = '', status, label, before }, set] = useQuery();
  const filter = {
    q: useSettled(q).trim() || undefined,
    labels: labelFilter(useSettled(label)),
    status: status ? [status as Status] : [],
    before: Number(before) || undefined,
  };
  const live = useLive(filter, () => api.page({ ...filter, limit: PAGE_SIZE }));
  const turnTo = (next: number | null): void => (
    set({ before: String(next ?? '') }, { replace: false }),
    scrollTo(0, 0)
  );
  return (
    <Page
      title="Submissions"
      aside={
        <Link class="button primary" href="/submit">
          Submit a model
        </Link>
      }
    >
      <Filters>
        <input
          type="search"
          aria-label="Search"
          placeholder="Search by id, name, repo or developer"
          maxLength={200}
          value={q}
          onInput={({ currentTarget: { value } }) => set({ q: value, before: '' })}
        />
      </Filters>
      <Loaded live={live}>
        {({ submissions, next }) => (
          <div class="card">
            {submissions.length > 0 ? (
              <SubmissionTable rows={submissions} />
            ) : (
              <Empty>
                {q || status || label
                  ? 'No submission matches.'
                  : 'Nothing has been submitted yet. Submit a model to see it here.'}
              </Empty>
            )}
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
          </div>
        )}
      </Loaded>
    </Page>
  );
}
