import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { SubmissionRecord } from '../../client/api.js';
import { areAlike } from '../../domain/workload/served-by.js';
import { Card, Empty, Table, type Column } from '../parts/basics.js';
import { Model } from '../parts/links.js';
import { resultsOf, settingsOf, type Facts } from '../submission/facts.js';
import { figure } from '../text.js';

type Pair = [SubmissionRecord, SubmissionRecord];
type Row = [name: string, first: string, second: string];

export function Differences({ pair }: { pair: Pair }): JSX.Element {
  return (
    <>
      <Card title="Speed">
        <p>{speedText(pair)}</p>
      </Card>
      <SideBySide title="Results" pair={pair} factsOf={resultsOf} />
      <SideBySide title="Settings" pair={pair} factsOf={settingsOf} />
    </>
  );
}

/** A ratio is given only for two figures that were measured alike. */
function speedText(pair: Pair): string {
  const [slow, fast] = pair.toSorted((a, b) => Number(a.throughput_3p7s) - Number(b.throughput_3p7s)) as Pair;
  const [one, other] = pair.map(({ latency_check }) => latency_check);
  const apart =
    one && other && !areAlike(one.served_by, other.served_by)
      ? ' Their latency checks ran on different builds or devices, and do not compare.'
      : '';
  if (!slow.throughput_3p7s)
    return `${slow.submission_id} has no throughput to compare. ${slow.unmeasured.throughput_3p7s ?? 'It answered nothing in time'}.${apart}`;
  if (slow.profiled_on !== fast.profiled_on)
    return `They were profiled on different builds or devices, so their throughputs do not compare.${apart}`;
  if (loadOf(slow) !== loadOf(fast))
    return `They were profiled with different lengths or budgets, so their throughputs do not compare.${apart}`;
  const lost = Math.round(100 * (1 - slow.throughput_3p7s / fast.throughput_3p7s!));
  const both = `${figure(slow.throughput_3p7s)} against ${figure(fast.throughput_3p7s)}`;
  if (lost === 0) return `They serve about as many requests a second: ${both}.${apart}`;
  return `${slow.submission_id} serves ${lost}% fewer requests a second than ${fast.submission_id}: ${both}.${apart}`;
}

function loadOf({ earlier_profile, profile }: SubmissionRecord): string {
  const { input_tokens, output_tokens, latency_budget } = earlier_profile ?? profile!;
  return [input_tokens, output_tokens, latency_budget].join();
}

function SideBySide({
  title,
  pair,
  factsOf,
}: {
  title: string;
  pair: Pair;
  factsOf: (record: SubmissionRecord) => Facts;
}): JSX.Element {
  const [showsAll, setShowsAll] = useState(false);
  const [first, second] = pair.map((record) => new Map(factsOf(record)));
  const rows = [...new Set([...first!.keys(), ...second!.keys()])]
    .map((name): Row => [name, first!.get(name) ?? '–', second!.get(name) ?? '–'])
    .filter(([, a, b]) => showsAll || a !== b);
  const side = (at: 0 | 1): Column<Row> => [
    <Model id={pair[at].submission_id} />,
    ([, ...values]) => <span class={values[0] === values[1] ? 'muted' : ''}>{values[at]}</span>,
    'name third reason',
  ];
  const toggle = (
    <label>
      <input type="checkbox" checked={showsAll} onChange={() => setShowsAll(!showsAll)} /> Also what is the same
    </label>
  );
  return (
    <Card title={title} aside={toggle}>
      {rows.length === 0 ? (
        <Empty>They are the same.</Empty>
      ) : (
        <Table
          label={title}
          rows={rows}
          keyOf={([name]) => name}
          columns={[['What', ([name]) => name, 'name third'], side(0), side(1)]}
        />
      )}
    </Card>
  );
}
