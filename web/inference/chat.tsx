import type { JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { SubmissionRecord } from '../../client/api.js';
import { cutsIn, NO_LIMITS } from '../../domain/inference/lengths.js';
import { api } from '../api.js';
import { useAction } from '../live.js';
import { Card, Empty, Problem } from '../parts/basics.js';
import { MessageBox, Talk, type Turn } from './transcript.js';

/** A model that scores answers with its scores. */
export function Chat({
  record: { submission_id: id, status, kind, output_labels },
}: {
  record: SubmissionRecord;
}): JSX.Element {
  const [turns, setTurns] = useState<Turn[]>([]);
  const [cuts, setCuts] = useState<string[]>([]);
  const { run, isBusy, error } = useAction();
  const leaving = useMemo(() => new AbortController(), []);
  useEffect(() => () => leaving.abort(), []);

  const send = (message: string, giveBack: () => void): void => {
    const chat_history: Turn[] = [...turns, { sender: 'User', message }];
    let reply = '';
    const onText = (text: string): void =>
      setTurns([...chat_history, { sender: 'Assistant', message: (reply += text) }]);
    const ask = async (): Promise<void> => {
      const { signal } = leaving;
      if (!output_labels) {
        setCuts(cutsIn(await api.chat(id, { chat_history, generation_params: NO_LIMITS }, { signal, onText })));
        return onText('');
      }
      const { scores } = (await api.predict(id, message, { signal })).predictions[0]!;
      onText(
        Object.entries(scores)
          .map(([label, score]) => `${label}: ${score.toFixed(4)}`)
          .join('\n'),
      );
    };
    setTurns(chat_history);
    setCuts([]);
    run(() =>
      ask().catch((fault: unknown) => {
        setTurns(turns);
        giveBack();
        throw fault;
      }),
    );
  };

  const clear = turns.length > 0 && (
    <button disabled={isBusy} onClick={() => setTurns([])}>
      Clear
    </button>
  );
  if (kind === 'embedding') {
    return (
      <Card title="Embeddings">
        <Empty>It gives vectors, and no replies. Send texts to /v1/embeddings, with {id} as the model.</Empty>
      </Card>
    );
  }
  return (
    <Card title={output_labels ? 'Score a text' : 'Chat'} aside={clear}>
      <Talk turns={turns} />
      {turns.length === 0 && (
        <Empty>
          {status === 'deployed'
            ? 'It answers here as it answers its users.'
            : `It is ${status}, and only a deployed model answers.`}
        </Empty>
      )}
      {turns.length > 0 && cuts.length > 0 && (
        <p class="notice" role="status">
          {cuts.join(' ')}
        </p>
      )}
      <Problem>{error}</Problem>
      {status === 'deployed' && <MessageBox isBusy={isBusy} onSend={send} />}
    </Card>
  );
}
