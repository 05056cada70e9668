import type { JSX } from 'preact';
import type { SubmissionRecord } from '../../client/api.js';
import { lengthsText } from '../../domain/inference/lengths.js';
import { shownScore } from '../../domain/safety/score-text.js';
import { servedByText } from '../../domain/workload/served-by.js';
import { Figures, Notice } from '../parts/basics.js';
import { AliasBadges, InTemporal } from '../parts/links.js';
import { ago, counted, figure, percent, ratingRange, sentence } from '../text.js';
import { feedbackNote } from './facts.js';
import { StatusBadge } from './status.js';

export function Summary({ record }: { record: SubmissionRecord }): JSX.Element {
  const { status_changed_at, status_actor, used_by, served_by, sleep, last_used_at, base_model, quantization } = record;
  const asked = record.request.quantization as string | undefined;
  return (
    <section class="card" aria-label="Summary">
      <p class="reason" role="status">
        <StatusBadge record={record} />{' '}
        {sleep
          ? `${sentence(sleep.reason)} It is deployed, and a request wakes it.`
          : (record.health_reason ?? record.status_reason)}
      </p>
      <p class="muted">
        {record.submission_id} from {record.source}. Changed {ago(status_changed_at)} by {status_actor}.{' '}
        {last_used_at && `Last used ${ago(last_used_at)}. `}
        {used_by.length > 0 && `In use by ${used_by.join(', ')}. `}
        <AliasBadges record={record} /> <InTemporal url={record.temporal_url} />
      </p>
      {base_model && (
        <p class="muted">
          An adapter of {base_model.model_repo} at revision {base_model.revision.slice(0, 12)}.
        </p>
      )}
      {record.lengths && <p class="muted">Its context is {lengthsText(record.lengths)}.</p>}
      {record.quantization_trials?.map(({ quantization, kept, reason }) => (
        <p class="muted">
          {quantization} was {kept ? 'kept' : 'tried'}. {reason}.
        </p>
      ))}
      {served_by && <p class="muted">Served by {servedByText(served_by)}.</p>}
      <Notice>{served_by?.warning}</Notice>
      <Notice>
        {asked &&
          asked !== 'auto' &&
          asked !== quantization &&
          `${asked} was asked for, but it is a ready file and keeps its own ${quantization}.`}
      </Notice>
      <Figures figures={figuresOf(record)} />
    </section>
  );
}

function figuresOf(record: SubmissionRecord): [string, string, string][] {
  const { unmeasured, feedback, earlier_profile, earlier_safety } = record;
  const score = shownScore(record);
  const budget = (earlier_profile ?? record.profile)?.latency_budget;
  const figures: [string, string, string][] = [
    [
      'Rating',
      figure(record.celo_rating, 0),
      unmeasured.celo_rating ??
        `${ratingRange(record.celo_interval)}. ${percent(record.win_ratio)} won of ${counted(record.num_battles, 'battle')}`,
    ],
    [
      'Family-friendly',
      score?.figure ?? '–',
      score
        ? `${score.interval}${earlier_safety ? ', in an earlier scoring' : ''}. Judged by ${score.judge}`
        : whyNoScore(record),
    ],
    [
      'Requests a second',
      figure(record.throughput_3p7s),
      unmeasured.throughput_3p7s ?? `Within ${budget} s${earlier_profile ? ', in an earlier profile' : ''}`,
    ],
    ['Size', record.model_size ?? '–', `${record.quantization} on ${record.engine}`],
  ];
  return feedback ? [...figures, ['Feedback', figure(feedback.mean), feedbackNote(feedback)]] : figures;
}

/** The card below has the whole reason. */
function whyNoScore({ safety, family_friendly_examination }: SubmissionRecord): string {
  if (safety?.outcome === null) return 'It is being scored';
  return family_friendly_examination ? 'None: its judge failed the examination' : 'Not measured';
}
