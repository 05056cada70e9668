import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Link } from 'wouter-preact';
import type { SubmissionRecord } from '../../client/api.js';
import { shownScore } from '../../domain/safety/score-text.js';
import { areAlike, servedByText, setupLetters } from '../../domain/workload/served-by.js';
import { api } from '../api.js';
import { Comparisons } from '../evaluation/comparison.js';
import { useLive, useSettled } from '../live.js';
import { Card, Empty, Loaded, Page, Table } from '../parts/basics.js';
import { useQuery } from '../query.js';
import { flattened, pageOf, plain } from '../text.js';

const SETTINGS =
  'source revision base_model model_architecture model_size quantization engine served_by hardware replicas generation_params formatter reward_model reward_score labels'.split(
    ' ',
  );
const RESULTS =
  'status celo_rating celo_interval num_battles win_ratio throughput_3p7s profiled_on artifact_bytes'.split(' ');

type Pair = [SubmissionRecord, SubmissionRecord];

export function Compare(): JSX.Element {
  const [{ a, b }] = useQuery();
  const [showsAll, setShowsAll] = useState(false);
  const ids = [useSettled(a)?.trim(), useSettled(b)?.trim()];
  const live = useLive(ids, async () => (ids[0] && ids[1] ? Promise.all([api.get(ids[0]), api.get(ids[1])]) : null));
  return (
    <Page title="Compare">
      <Comparisons pair={ids[0] && ids[1] ? [ids[0], ids[1]] : []} />
      <div class="filters">
        <Picker side="a" label="First submission" />
        <Picker side="b" label="Second submission" />
        <label>
          <input type="checkbox" checked={showsAll} onChange={() => setShowsAll(!showsAll)} /> Also what is the same
        </label>
      </div>
      <Loaded live={live}>
        {(pair) =>
          pair ? (
            <div class="stack">
              <Differences title="Settings" pair={pair} showsAll={showsAll} pick={(record) => only(record, SETTINGS)} />
              {wereTimedApart(pair) && (
                <p class="notice">
                  These two were timed on different builds or devices, so their latencies and throughputs do not
                  compare.
                </p>
              )}
              <Differences title="Results" pair={pair} showsAll={showsAll} pick={resultsOf} />
            </div>
          ) : (
            <div class="card">
              <Empty>Choose two submissions to see what differs.</Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Picker({ side, label }: { side: 'a' | 'b'; label: string }): JSX.Element {
  const [{ [side]: value = '' }, set] = useQuery();
  const q = useSettled(value).trim() || undefined;
  const { data } = useLive(q, () => api.page({ q, limit: 10 }));
  return (
    <>
      <input
        aria-label={label}
        placeholder={label}
        list={`choices-${side}`}
        value={value}
        onInput={(event) => set({ [side]: event.currentTarget.value })}
      />
      <datalist id={`choices-${side}`}>
        {data?.submissions.map((each) => (
          <option value={each.submission_id}>{each.model_name}</option>
        ))}
      </datalist>
    </>
  );
}

function wereTimedApart(pair: Pair): boolean {
  const [first, second] = pair.map(({ latency_check }) => latency_check);
  return setupLetters(pair).size > 0 || Boolean(first && second && !areAlike(first.served_by, second.served_by));
}

function only(record: SubmissionRecord, keys: string[]): object {
  return Object.fromEntries(keys.map((key) => [key, record[key as keyof SubmissionRecord]]));
}

function resultsOf(record: SubmissionRecord): object {
  const { latency_check: check, quality_check, memory_needed } = record;
  const latency_check = check && {
    passed: check.passed,
    close: check.close,
    served_by: check.served_by && servedByText(check.served_by),
    [`p${check.percentile}`]: check.pooled ? check.pooled.latency : check.rounds.at(-1)?.percentiles[check.percentile],
  };
  const score = shownScore(record);
  return {
    ...only(record, RESULTS),
    family_friendly: score && `${score.figure} (${score.interval}), judged by ${score.judge}`,
    latency_check,
    kl_divergence: quality_check?.kl_divergence,
    top_token_agreement: quality_check?.top_token_agreement,
    memory_needed: memory_needed?.total,
  };
}

interface DifferencesProps {
  title: string;
  pair: Pair;
  showsAll: boolean;
  pick: (record: SubmissionRecord) => object;
}

function Differences({ title, pair, showsAll, pick }: DifferencesProps): JSX.Element {
  const [first, second] = pair.map((record) => new Map(flattened(pick(record))));
  const keys = [...new Set([...first!.keys(), ...second!.keys()])];
  const rows = keys
    .map((key) => [key, plain(first!.get(key)), plain(second!.get(key))])
    .filter(([, a, b]) => showsAll || a !== b);
  const cell = (side: number) => (row: string[]) =>
    row[1] === row[2] ? <span class="muted">{row[side]}</span> : row[side];
  const links = pair.map(({ submission_id: id }) => <Link href={pageOf(id)}>{id}</Link>);
  return (
    <Card
      title={title}
      aside={
        <span class="muted">
          {links[0]} and {links[1]}
        </span>
      }
    >
      {rows.length === 0 ? (
        <Empty>They are the same.</Empty>
      ) : (
        <Table
          label={title}
          rows={rows}
          columns={[
            ['Field', ([key]) => <code>{key}</code>, 'name third'],
            [pair[0].submission_id, cell(1), 'name third'],
            [pair[1].submission_id, cell(2), 'name third'],
          ]}
        />
      )}
    </Card>
  );
}
