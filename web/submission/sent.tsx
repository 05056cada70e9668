import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Signal, SignalReceipt, SubmissionEvent, SubmissionRecord } from '../../client/api.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Notice } from '../parts/basics.js';
import { NoWorker } from '../parts/waiting.js';
import { ago, problemText, titled } from '../text.js';

const nameOf = (signal: Signal): string => (signal === 'teardown' ? 'Tear down' : titled(signal));

export function SentSignals({ record: { sent_signals, status } }: { record: SubmissionRecord }): JSX.Element {
  return (
    <>
      {sent_signals.map(({ signal, actor, since }) => (
        <Notice
          key={since}
        >{`${nameOf(signal)}: sent by ${actor} ${ago(since)}, waiting for a worker to carry it out.`}</Notice>
      ))}
      {(sent_signals.length > 0 || status === 'pending') && <NoWorker key="worker" />}
    </>
  );
}

/** The workflow's answer to a signal that changed no status. It shows until the status next changes. */
export function Answer({ receipt, phase }: { receipt: SignalReceipt; phase: number }): JSX.Element {
  const read = useRef<{ after: number; answer?: SubmissionEvent; phase?: number }>({ after: receipt.cursor });
  const { data } = useLive(receipt.request_id, async () => {
    for (let more = true; more && !read.current.answer;) {
      const page = await api.events(receipt.submission.submission_id, { after: read.current.after });
      const answer = page.events.find((event) => 'request_id' in event && event.request_id === receipt.request_id);
      read.current = { after: page.cursor, answer, phase: page.submission.phase };
      more = page.more;
    }
    return read.current;
  });
  const answer = data?.phase === phase && data.answer?.type === 'signal' ? data.answer : undefined;
  return (
    <Notice>
      {answer && (answer.outcome !== 'applied' || answer.signal === 'cancel') && problemText(answer.message)}
    </Notice>
  );
}
