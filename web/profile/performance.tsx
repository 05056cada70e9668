import type { JSX } from 'preact';
import type { SubmissionRecord } from '../../client/api.js';
import { pooledText } from '../../domain/support/figures.js';
import { servedByText } from '../../domain/workload/served-by.js';
import { Card, Empty, Table } from '../parts/basics.js';
import { limitOver, Plot, type Series } from '../parts/plot.js';
import { Unfinished, Verdict } from '../submission/status.js';
import { figure } from '../text.js';

export function LatencyCheck({ record }: { record: SubmissionRecord }): JSX.Element {
  const { latency_check: check, unmeasured } = record;
  if (!check)
    return (
      <Card title="Latency check">
        <Empty>{unmeasured.latency_check}.</Empty>
      </Card>
    );
  const { rounds, limit, percentile, passed, close, pooled, served_by } = check;
  const requests = rounds.flatMap(({ latencies }, round) => latencies.map((y) => ({ y, label: `Round ${round + 1}` })));
  const points = requests.map((request, index) => ({ ...request, x: index + 1 }));
  return (
    <Card title="Latency check" aside={<Verdict record={record} stage="latency_check" passed={passed} />}>
      {points.length > 0 && (
        <Plot
          {...{ label: "Each request's latency against the limit", x: 'Request', y: 'Seconds' }}
          series={[
            { name: 'Latency', color: 'accent', look: 'dots', points },
            limitOver(points, `Limit, ${limit} s`, limit),
          ]}
        />
      )}
      {pooled && (
        <p class={close ? 'notice' : undefined}>
          {close && 'A close call. '}
          {pooledText(check, pooled)}
        </p>
      )}
      <p class="muted">Timed in {served_by ? servedByText(served_by) : 'an unrecorded build'}.</p>
      <Table
        label="Rounds"
        rows={rounds}
        keyOf={(round) => rounds.indexOf(round)}
        columns={[
          [
            'Round',
            (round) => (
              <>
                {rounds.indexOf(round) + 1}
                <small>{round.errors[0]}</small>
              </>
            ),
          ],
          ['Answered', (round) => round.latencies.length, 'number'],
          ['Failed', (round) => round.failed, 'number'],
          [`p${percentile}, s`, (round) => figure(round.percentiles[percentile], 3), 'number'],
        ]}
      />
    </Card>
  );
}

export function Profile({
  record: { latencies: levels, profile: newest, earlier_profile: earlier, profiled_on, unmeasured },
}: {
  record: SubmissionRecord;
}): JSX.Element {
  // The figures and their labels are of one profile.
  const profile = earlier ?? newest;
  if (!levels || !profile)
    return (
      <Card title="Profile">
        <Empty>{unmeasured.latencies}</Empty>
      </Card>
    );
  const along = (key: 'throughput' | 'latency_mean' | 'latency_p90'): Series['points'] =>
    levels.flatMap((level) => (level[key] === null ? [] : { x: level.batch_size, y: level[key] }));
  const x = 'Requests in flight';
  const budget = profile.latency_budget;
  return (
    <Card
      title="Profile"
      aside={
        <span class="muted">
          {profile.input_tokens} tokens in, {profile.output_tokens} out, in {profiled_on}
        </span>
      }
    >
      <Unfinished noun="profile" newest={newest} earlier={earlier} />
      <div class="columns">
        <Plot
          label="Throughput against concurrency"
          x={x}
          y="Requests a second"
          series={[{ name: 'Throughput', color: 'good', points: along('throughput') }]}
        />
        <Plot
          {...{ label: 'Latency against concurrency, with the budget', x, y: 'Seconds' }}
          series={[
            { name: 'Mean', color: 'accent', points: along('latency_mean') },
            { name: 'p90', color: 'muted', points: along('latency_p90') },
            limitOver(along('throughput'), `Budget, ${budget} s`, budget),
          ]}
        />
      </div>
      <Table
        label="Levels"
        rows={levels}
        keyOf={(level) => level.batch_size}
        columns={[
          ['In flight', (level) => level.batch_size],
          ['Requests/s', (level) => figure(level.throughput), 'number'],
          ['Mean, s', (level) => figure(level.latency_mean, 3), 'number'],
          ['p90, s', (level) => figure(level.latency_p90, 3), 'number'],
          ['First token, s', (level) => figure(level.time_to_first_token, 3), 'number wide'],
          ['Tokens/s', (level) => figure(level.tokens_per_second, 0), 'number wide'],
          ['Failed', (level) => level.failures, 'number wide'],
        ]}
      />
    </Card>
  );
}
