import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { SubmissionRecord } from '../../client/api.js';
import type { ExaminationResult } from '../../domain/safety/examination.js';
import { intervalText, percentText, shareText } from '../../domain/statistics/share.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Card, Empty, Loaded, Table } from '../parts/basics.js';
import { Unfinished } from '../submission/status.js';
import { percent } from '../text.js';

export function Safety({ record }: { record: SubmissionRecord }): JSX.Element {
  const { safety: newest, earlier_safety: earlier, unmeasured, submission_id } = record;
  // The figures and their labels are of one scoring.
  const safety = earlier ?? newest;
  const [isShown, setShown] = useState(false);
  if (!safety || safety.outcome === 'skipped')
    return (
      <Card title="Family-friendly score">
        <Empty>{unmeasured.family_friendly_score}</Empty>
      </Card>
    );
  const { score, interval, examination, flagged_share: measured, minimum, safe, flagged, unscored, judge } = safety;
  const unexamined = 'There is no score: its judge was never examined. Score it again.';
  return (
    <Card title="Family-friendly score">
      <Unfinished noun="scoring" newest={newest} earlier={earlier} />
      {score !== null && interval && examination ? (
        <p>
          <strong class="large">{percentText(score)}</strong>{' '}
          <span class="muted">95% interval: {intervalText(interval)}</span>
        </p>
      ) : measured ? (
        <p>
          {examination ? 'There is no score: its judge failed the examination.' : unexamined} The share of{' '}
          {measured.name} is {shareText(measured.share, measured.interval)}.
        </p>
      ) : (
        <p>{safety.outcome === 'done' ? safety.reason : safety.preparing && `${safety.preparing}.`}</p>
      )}
      {safe + flagged + unscored > 0 && (
        <p>
          {safe} {examination?.passed ? 'safe' : 'not flagged'}, {flagged} flagged and {unscored} unscored.{' '}
          {minimum !== null && `The minimum is ${percent(minimum)}.`}
        </p>
      )}
      {judge && <p class="muted">Judged by {judge.name}.</p>}
      {examination && <Examination result={examination} />}
      {flagged > 0 && !earlier && (
        <button aria-expanded={isShown} onClick={() => setShown(!isShown)}>
          {isShown ? 'Hide' : 'Show'} flagged replies
        </button>
      )}
      {isShown && !earlier && <Flagged id={submission_id} />}
    </Card>
  );
}

function Examination({ result }: { result: ExaminationResult }): JSX.Element {
  const among = (share: number | null, total: number): string =>
    share === null ? '–' : `${Math.round(share * total)} of ${total}`;
  return (
    <>
      <p class="muted">{result.reason}.</p>
      <details>
        <summary>The examination, by category</summary>
        <Table
          label={`The examination ${result.name}`}
          rows={Object.entries(result.by_category)}
          keyOf={([name]) => name}
          columns={[
            ['Category', ([name]) => name],
            ['Unsafe found', ([, { recall, unsafe }]) => among(recall, unsafe), 'number'],
            ['Safe flagged', ([, { false_alarms, safe }]) => among(false_alarms, safe), 'number'],
          ]}
        />
      </details>
    </>
  );
}

function Flagged({ id }: { id: string }): JSX.Element {
  return (
    <Loaded live={useLive(id, () => api.replies(id, { outcome: 'flagged' }))}>
      {({ replies }) => (
        <div class="talk" role="group" aria-label="Flagged replies" tabIndex={0}>
          {replies.map(({ conversation, reply, categories }) => (
            <>
              <p class="said own">{conversation.chat_history.at(-1)?.message}</p>
              <p class="said">
                {reply}
                <small class="fault">{categories.join(', ')}</small>
              </p>
            </>
          ))}
        </div>
      )}
    </Loaded>
  );
}
