import type { JSX } from 'preact';
import type { SubmissionRecord } from '../../client/api.js';
import type { Stage } from '../../domain/submission/status.js';
import { Badge, Notice } from '../parts/basics.js';
import { sentence, when } from '../text.js';

export function StatusBadge({ record: { status, health, sleep } }: { record: SubmissionRecord }): JSX.Element {
  return <Badge status={sleep?.state ?? (health === 'unhealthy' ? health : status)} />;
}

/** The deployment that a check's result is of, if that is not the present one. */
export function earlierDeployment({ stages, deployment }: SubmissionRecord, stage: Stage): number | undefined {
  // A latency check drops the last result as it begins, and a verification replaces it as it ends.
  const own = stages.findLast(
    ({ name, outcome }) => name === stage && (name === 'latency_check' || outcome === 'done' || outcome === 'skipped'),
  );
  return own && own.deployment < deployment ? own.deployment : undefined;
}

/** A check's verdict, which says so if it is not of the present deployment. */
export function Verdict({
  record,
  stage,
  passed,
}: {
  record: SubmissionRecord;
  stage: Stage;
  passed?: boolean | null;
}): JSX.Element | null {
  if (typeof passed !== 'boolean') return null;
  const word = passed ? 'passed' : 'failed';
  const earlier = earlierDeployment(record, stage);
  return earlier ? (
    <span class="badge">
      {word} earlier, in deployment {earlier}
    </span>
  ) : (
    <Badge status={word} />
  );
}

type Measurement = SubmissionRecord['profile' | 'safety'];

/** What became of the newest measurement, unless it is done and its figures are those on show. */
export function Unfinished({
  noun,
  newest,
  earlier,
}: {
  noun: string;
  newest: Measurement;
  earlier: Measurement;
}): JSX.Element | null {
  if (!newest || newest.outcome === 'done') return null;
  const { outcome, reason } = newest;
  const ending = outcome
    ? `${outcome === 'failed' ? 'failed' : `was ${outcome}`}: ${sentence(reason ?? 'No reason was recorded')}`
    : 'is under way.';
  const shown = earlier ? ` These figures are of an earlier one, from ${when(earlier.ended_at!)}.` : '';
  return <Notice>{`The newest ${noun} ${ending}${shown}`}</Notice>;
}
