import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import type { Comparison, ComparisonRow } from '../../client/api.js';
import { comparisonColumns, comparisonNotes } from '../../domain/evaluation/table.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Card, Empty, Loaded, Table, type Column } from '../parts/basics.js';
import { Plot, type Series } from '../parts/plot.js';
import { useQuery } from '../query.js';
import { Ask } from '../forms/question.js';
import { NoWorker } from '../parts/waiting.js';
import { pageOf } from '../paths.js';
import { statusPhrase, when } from '../text.js';
import { ChangedExamples } from './examples.js';
import { StartComparison } from './start.js';

/** The comparison that the address names, or else the newest that has all the models in `of`. */
export function Comparisons({ of: wanted }: { of: string[] }): JSX.Element {
  const [{ comparison: named }, set] = useQuery();
  const live = useLive([named, wanted], async () => {
    const all = (await api.listComparisons()).filter(
      ({ models }) => models.length > 1 && wanted.every((each) => models.includes(each)),
    );
    const id = named ?? all[0]?.comparison_id;
    return { all, shown: id === undefined ? undefined : await api.comparison(id) };
  });
  return (
    <Loaded live={live}>
      {({ all, shown }) => (
        <>
          {all.length > 1 && all.some((each) => each.comparison_id === shown?.comparison_id) && (
            <div class="filters">
              <select
                aria-label="Comparison"
                value={shown?.comparison_id}
                onChange={(event) => set({ comparison: event.currentTarget.value, model: '' })}
              >
                {all.map(({ comparison_id, models, on, created_at }) => (
                  <option value={comparison_id}>
                    {models.length} models on {on}, {when(created_at)}
                  </option>
                ))}
              </select>
            </div>
          )}
          {shown ? (
            <Result comparison={shown} />
          ) : (
            <Card
              title="On your own examples"
              aside={
                <StartComparison label="Compare on examples" models={new Set(wanted).size > 1 ? wanted : undefined} />
              }
            >
              <Empty>
                {wanted.length > 0 ? `No comparison has ${wanted.join(' and ')}.` : 'There is no comparison yet.'}
              </Empty>
            </Card>
          )}
        </>
      )}
    </Loaded>
  );
}

function Result({ comparison }: { comparison: Comparison }): JSX.Element {
  const { comparison_id: id, status, recommendation, rows, on } = comparison;
  const stop = status === 'running' && (
    <Ask
      label="Cancel"
      title={`Cancel ${id}?`}
      says="The answers that it has got are kept, for the next one."
      act={() => api.cancelComparison(id)}
    />
  );
  const [model, ...others] = comparisonColumns(comparison);
  const columns: Column<ComparisonRow>[] = [
    [model![0], (row) => <Link href={pageOf(row.submission_id)}>{model![1](row)}</Link>],
    ...others,
  ];
  return (
    <>
      <Card title={`Verdict on ${on}`} aside={stop}>
        {status === 'running' && <NoWorker />}
        <p role="status">
          <strong>
            {status === 'done'
              ? recommendation
              : status === 'running'
                ? 'It is still running.'
                : `It ${statusPhrase(status)}. ${recommendation ?? ''}`}
          </strong>
        </p>
        <Table label="Compared models" rows={rows} keyOf={(row) => row.submission_id} columns={columns} />
        {comparisonNotes(comparison).map((note) => (
          <p class="muted">{note}</p>
        ))}
      </Card>
      {status === 'done' && rows.length > 1 && (
        <>
          <QualityPlot comparison={comparison} against="speed" x="Seconds for a reply" xOf={({ latency }) => latency} />
          <QualityPlot
            comparison={comparison}
            against="size"
            x="MB"
            xOf={({ artifact_bytes: bytes }) => bytes && bytes / 1e6}
          />
        </>
      )}
      {status === 'done' && <ChangedExamples comparison={comparison} />}
    </>
  );
}

function QualityPlot({
  comparison,
  against,
  x,
  xOf,
}: {
  comparison: Comparison;
  against: string;
  x: string;
  xOf: (row: ComparisonRow) => number | null;
}): JSX.Element {
  const { rows, is_share, scorer, total } = comparison;
  const series = (name: string, color: Series['color'], fits: (row: ComparisonRow) => boolean): Series => ({
    name,
    color,
    look: 'dots',
    points: rows.flatMap((row) =>
      fits(row) && row.score !== null && xOf(row) !== null
        ? { x: xOf(row)!, y: row.score * (is_share ? 100 : 1), label: row.submission_id }
        : [],
    ),
  });
  const isWinner = (row: ComparisonRow): boolean => row.submission_id === comparison.recommended;
  const all = [
    series('Recommended', 'good', isWinner),
    series('Others', 'accent', (row) => !isWinner(row) && row.examples === total),
    series('Stopped early', 'muted', (row) => !isWinner(row) && row.examples < total),
  ].filter(({ points }) => points.length > 0);
  const title = `Quality against ${against}`;
  return (
    <Card title={title}>
      {all.length > 0 ? (
        <Plot label={title} x={x} y={`Score by ${scorer}${is_share ? ', in %' : ''}`} series={all} />
      ) : (
        <Empty>None was measured.</Empty>
      )}
    </Card>
  );
}
