import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { SubmissionRecord } from '../../client/api.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Card, Empty, Loaded } from '../parts/basics.js';
import { percent } from '../text.js';

export function Safety({ record: { safety, unmeasured, submission_id } }: { record: SubmissionRecord }): JSX.Element {
  const [isShown, setShown] = useState(false);
  if (!safety || safety.outcome === 'skipped')
    return (
      <Card title="Family-friendly score">
        <Empty>{unmeasured.family_friendly_score}</Empty>
      </Card>
    );
  const { score, interval, minimum, safe, flagged, unscored, judge } = safety;
  return (
    <Card title="Family-friendly score">
      {interval ? (
        <p>
          <strong class="large">{percent(score)}</strong>{' '}
          <span class="muted">
            95% interval: {percent(interval.low)} to {percent(interval.high)}
          </span>
        </p>
      ) : (
        <p>{safety.reason ?? 'It is being scored.'}</p>
      )}
      <p>
        {safe} safe, {flagged} flagged and {unscored} unscored.{' '}
        {minimum !== null && `The minimum is ${percent(minimum)}.`}
      </p>
      {judge && <p class="muted">Judged by {judge.name}.</p>}
      {flagged > 0 && (
        <button aria-expanded={isShown} onClick={() => setShown(!isShown)}>
          {isShown ? 'Hide' : 'Show'} flagged replies
        </button>
      )}
      {isShown && <Flagged id={submission_id} />}
    </Card>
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
