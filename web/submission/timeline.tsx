import type { JSX } from 'preact';
import type { SubmissionEvent, SubmissionRecord } from '../../client/api.js';
import { isOpen, STAGES, type Stage } from '../../domain/submission/status.js';
import { Card } from '../parts/basics.js';
import { span, titled } from '../text.js';

interface Step {
  state: string;
  note?: string;
  progress?: { done: number; total: number };
}

export function Timeline({ record, recent }: { record: SubmissionRecord; recent: SubmissionEvent[] }): JSX.Element {
  return (
    <Card title={record.deployment > 1 ? `Stages of deployment ${record.deployment}` : 'Stages'}>
      <ol class="timeline">
        {STAGES.filter((name) => name !== 'evaluation').map((name) => {
          const { state, note, progress } = stepOf(record, name, recent);
          return (
            <li class={state}>
              <span>{titled(name)}</span>
              <span class="muted">{note}</span>
              {state === 'running' && (
                <progress aria-label={titled(name)} value={progress?.done} max={progress?.total} />
              )}
            </li>
          );
        })}
      </ol>
    </Card>
  );
}

function stepOf(record: SubmissionRecord, name: Stage, recent: SubmissionEvent[]): Step {
  const wait = record.waiting.find(({ stage }) => stage === name);
  if (wait)
    return {
      state: 'waiting',
      note: `${wait.place ? `Number ${wait.place} in the queue, for` : 'Waiting for'} ${wait.waits_for}`,
    };

  const isMeasurement = name === 'profile' || name === 'safety';
  const progress = isMeasurement && record[name]?.progress;
  if (progress) {
    if (progress.total === 0) return { state: 'running', note: 'preparing' };
    const seconds = progress.seconds_left ?? 0;
    const left = seconds < 1 ? '' : `, about ${seconds < 10 ? `${Math.round(seconds)} s` : span(seconds)} left`;
    return {
      state: 'running',
      note: `${Math.floor(progress.done)} of ${progress.total} ${progress.unit}${left}`,
      progress,
    };
  }
  // A redeploy inspects and measures nothing again.
  const stage = record.stages.findLast(
    (each) => each.name === name && (each.deployment === record.deployment || isMeasurement || name === 'inspect'),
  );
  if (!stage) return { state: 'ahead', note: record.status === 'pending' || !isOpen(record.status) ? '' : 'not run' };
  const earlier = stage.deployment < record.deployment ? ` in deployment ${stage.deployment}` : '';
  if (stage.outcome) return { state: stage.outcome, note: `${stage.outcome}${earlier}, ${span(stage.seconds ?? 0)}` };
  const said = recent
    .filter((event) => event.type === 'progress')
    .findLast((event) => event.stage === name && event.time >= stage.started_at);
  return { state: 'running', note: said?.message ?? 'running', progress: said };
}
