import type { JSX } from 'preact';
import type { SubmissionRecord } from '../../client/api.js';
import { shownScore } from '../../domain/safety/score-text.js';
import { evaluationSummary } from '../../domain/evaluation/text.js';
import { lengthsText } from '../../domain/inference/lengths.js';
import { servedByText } from '../../domain/workload/served-by.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Badge, Card, Code, Empty, Loaded, Page, Table } from '../parts/basics.js';
import { Actions } from './actions.js';
import { Chat } from '../inference/chat.js';
import { Log } from './log.js';
import { LatencyCheck, Profile } from '../profile/performance.js';
import { Quality } from '../checkpoint/quality.js';
import { Safety } from '../safety/safety.js';
import { Timeline } from './timeline.js';
import { ago, figure, flattened, percent, plain } from '../text.js';

export function Submission({ id }: { id: string }): JSX.Element {
  const live = useLive(id, () => Promise.all([api.get(id), api.log(id, { limit: 20 })]));
  const record = live.data?.[0];
  return (
    <Page title={record?.display_name ?? id} aside={record && <Actions record={record} />}>
      <Loaded live={live}>
        {([record, { events }]) => (
          <div class="stack">
            <Summary record={record} />
            <div class="columns">
              <Timeline record={record} recent={events} />
              <Chat record={record} />
              <LatencyCheck record={record} />
              <Safety record={record} />
            </div>
            <Quality record={record} />
            <Profile record={record} />
            <Log id={id} />
            <Details record={record} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Summary({ record }: { record: SubmissionRecord }): JSX.Element {
  const { status_changed_at, status_actor, unmeasured, temporal_url, used_by, served_by } = record;
  const score = shownScore(record);
  const figures = [
    [
      'Rating',
      figure(record.celo_rating, 0),
      unmeasured.celo_rating ?? `${percent(record.win_ratio)} won of ${record.num_battles} battles`,
    ],
    [
      'Family-friendly',
      score?.figure ?? '–',
      score ? `${score.interval}. Judged by ${score.judge}` : whyNoScore(record),
    ],
    ['Requests a second', figure(record.throughput_3p7s), unmeasured.throughput_3p7s ?? 'Within the latency budget'],
    ['Size', record.model_size ?? '–', `${record.quantization} on ${record.engine}`],
  ];
  return (
    <section class="card" aria-label="Summary">
      <p class="reason" role="status">
        <Badge status={record.status} health={record.health} /> {record.health_reason ?? record.status_reason}
      </p>
      <p class="muted">
        {record.submission_id} from {record.source}. Changed {ago(status_changed_at)} by {status_actor}.{' '}
        {used_by.length > 0 && `In use by ${used_by.join(', ')}. `}
        {temporal_url && (
          <a href={temporal_url} target="_blank" rel="noreferrer">
            Open in Temporal
          </a>
        )}
      </p>
      {record.base_model && (
        <p class="muted">
          An adapter of {record.base_model.model_repo} at revision {record.base_model.revision.slice(0, 12)}.
        </p>
      )}
      {record.lengths && <p class="muted">Its context is {lengthsText(record.lengths)}.</p>}
      {Object.entries(record.evaluations).map(([name, each]) => (
        <p>
          On {name}@{each.version}: {evaluationSummary(each)}.
        </p>
      ))}
      {record.quantization_trials?.map(({ quantization, kept, reason }) => (
        <p class="muted">
          {quantization} was {kept ? 'kept' : 'tried'}. {reason}.
        </p>
      ))}
      {served_by && <p class="muted">Served by {servedByText(served_by)}.</p>}
      {served_by?.warning && <p class="notice">{served_by.warning}</p>}
      <dl class="figures">
        {figures.map(([name, value, note]) => (
          <div>
            <dt>{name}</dt>
            <dd>
              {value}
              <small>{note}</small>
            </dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

/** The card below has the whole reason. */
function whyNoScore({ safety, family_friendly_examination }: SubmissionRecord): string {
  if (safety?.outcome === null) return 'It is being scored';
  return family_friendly_examination ? 'None: its judge failed the examination' : 'Not measured';
}

function Details({ record: { manifest, ...record } }: { record: SubmissionRecord }): JSX.Element {
  return (
    <Card title="Details">
      <details>
        <summary>Every field of the record</summary>
        <Table
          label="Record"
          rows={flattened(record)}
          columns={[
            ['Field', ([key]) => <code>{key}</code>, 'name'],
            ['Value', ([, value]) => plain(value), 'name'],
          ]}
        />
      </details>
      <details>
        <summary>Manifest</summary>
        {manifest ? (
          <Code label="Manifest">{JSON.stringify(manifest, null, 2)}</Code>
        ) : (
          <Empty>It has not been rendered.</Empty>
        )}
      </details>
    </Card>
  );
}
