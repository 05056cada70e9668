import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { SubmissionRecord } from '../../client/api.js';
import { cutsIn, NO_LIMITS } from '../../domain/inference/lengths.js';
import { useAction } from '../action.js';
import { api } from '../api.js';
import { useKept } from '../kept.js';
import { Card, Empty, Failure, Notice } from '../parts/basics.js';
import { Waiting } from '../parts/waiting.js';
import { statusPhrase } from '../text.js';
import { MessageBox, Talk, type Turn } from './transcript.js';

interface Talked {
  turns: Turn[];
  /** About the last reply. */
  notes: string[];
}

/** A model that scores answers with its scores. */
export function Chat({ record }: { record: SubmissionRecord }): JSX.Element {
  const { submission_id: id, status, kind, output_labels, sleep } = record;
  const [{ turns, notes }, keep] = useKept<Talked>(`chat ${id}`, { turns: [], notes: [] });
  const [underWay, setUnderWay] = useState<Turn[]>([]);
  const action = useAction();

  const send = async (message: string, signal: AbortSignal): Promise<void> => {
    const chat_history: Turn[] = [...turns, { sender: 'User', message }];
    let reply = '';
    const withReply = (): Turn[] => [...chat_history, { sender: 'Assistant', message: reply }];
    const onText = (text: string): void => ((reply += text), setUnderWay(withReply()));
    const ask = async (): Promise<string[]> => {
      if (!output_labels)
        return cutsIn(await api.chat(id, { chat_history, generation_params: NO_LIMITS }, { signal, onText }));
      const { scores, truncated, input_tokens } = (await api.predict(id, message, { signal })).predictions[0]!;
      reply = Object.entries(scores)
        .map(([label, score]) => `${label}: ${score.toFixed(4)}`)
        .join('\n');
      return truncated ? [`The text was cut to fit, so this is the score of only ${input_tokens} tokens of it.`] : [];
    };
    setUnderWay(chat_history);
    const said = await ask().catch((error: unknown) => {
      if (signal.aborted && reply) return ['The reply was stopped before its end.'];
      throw error;
    });
    keep(() => ({ turns: withReply(), notes: said }));
  };

  if (kind === 'embedding') {
    return (
      <Card title="Embeddings">
        <Empty>It gives vectors, and no replies. Send texts to /v1/embeddings, with {id} as the model.</Empty>
      </Card>
    );
  }
  const shown = action.isBusy ? underWay : turns;
  const heldBy = status === 'deployed' ? undefined : `It ${statusPhrase(status)}, and only a deployed model answers.`;
  const clear = turns.length > 0 && (
    <button disabled={action.isBusy} onClick={() => keep(() => undefined)}>
      Clear
    </button>
  );
  return (
    <Card title={output_labels ? 'Score a text' : 'Chat'} aside={clear}>
      <Talk turns={shown} />
      {shown.length === 0 && (
        <Empty>
          {heldBy ?? (sleep ? 'It is asleep, and a message wakes it.' : 'It answers here as it answers its users.')}
        </Empty>
      )}
      <Notice>{!action.isBusy && notes.join(' ')}</Notice>
      <Failure of={action} />
      <Waiting action={action} stop="Stop">
        {sleep ? 'Waiting for it to wake…' : 'Waiting for its answer…'}
      </Waiting>
      {(!heldBy || shown.length > 0) && <MessageBox name={id} action={action} heldBy={heldBy} onSend={send} />}
    </Card>
  );
}
