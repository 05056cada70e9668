import type { JSX } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { Battle, Vote } from '../../client/api.js';
import { useMe } from '../access/session.js';
import { useAction } from '../action.js';
import { api } from '../api.js';
import { MessageBox, Talk, type Turn } from '../inference/transcript.js';
import { useKept } from '../kept.js';
import { Card, Empty, Failure, Notice, Page } from '../parts/basics.js';
import { Model } from '../parts/links.js';
import { Waiting } from '../parts/waiting.js';

const CHOICES: Record<Vote['winner'], string> = {
  model_a: 'A is better',
  model_b: 'B is better',
  tie: 'A tie',
  both_bad: 'Both are bad',
};
const WINNERS = Object.keys(CHOICES) as Vote['winner'][];
const HOW_TO_VOTE = 'Vote before you send more. Outside this box, which Escape leaves, the keys 1 to 4 vote.';

interface Match {
  turns: Turn[];
  battle?: Battle;
  vote?: Vote;
  /** An earlier vote, whose answer was lost, stands in place of this one. */
  isOverruled?: boolean;
}

export function Arena(): JSX.Element {
  const { role } = useMe();
  const [match, keep] = useKept<Match>('arena', { turns: [] });
  const [underWay, setUnderWay] = useState<Turn[]>([]);
  const writing = useAction();
  const voting = useAction();
  const { turns, battle, vote, isOverruled }: Match = writing.isBusy ? { turns: underWay } : match;
  const isOpen = battle !== undefined && !vote;

  const send = async (message: string, signal: AbortSignal): Promise<void> => {
    // The conversation goes on from the reply that won.
    const won: Turn[] = battle
      ? [{ sender: 'Assistant', message: vote?.winner === 'model_b' ? battle.reply_b : battle.reply_a }]
      : [];
    const chat_history: Turn[] = [...turns, ...won, { sender: 'User', message }];
    setUnderWay(chat_history);
    const next = await api.battle({ chat_history }, { signal });
    keep(() => ({ turns: chat_history, battle: next }));
  };
  const choose = (winner: Vote['winner']): void =>
    voting.run(async (signal) => {
      const stands = await api.vote(battle!.battle_id, winner, { unless_voted: true });
      keep((now) =>
        now.battle?.battle_id === stands.battle_id
          ? { ...now, vote: stands, isOverruled: stands.winner !== winner }
          : now,
      );
      if (!signal.aborted) document.getElementById('message')?.focus();
    });

  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent): void => {
      const winner = WINNERS[Number(event.key) - 1];
      const isTyping = event.target instanceof HTMLTextAreaElement;
      if (!winner || !isOpen || isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      choose(winner);
    };
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  });

  const restart = turns.length > 0 && (
    <button disabled={writing.isBusy} onClick={() => (voting.stop(), writing.stop(), keep(() => undefined))}>
      New conversation
    </button>
  );
  const nameOf = (id: string): JSX.Element => (role === 'inference' ? <span>{id}</span> : <Model id={id} />);
  return (
    <Page title="Arena" aside={restart}>
      <div class="stack">
        <div class="card">
          <Talk turns={turns} />
          {turns.length === 0 && (
            <Empty>Two models answer your message. Vote for the better reply, and then see who they were.</Empty>
          )}
          <Waiting action={writing} stop="Stop">
            Two models are writing…
          </Waiting>
        </div>
        <div class="columns" aria-live="polite">
          {battle &&
            (['a', 'b'] as const).map((side) => (
              <Card title={`Reply ${side.toUpperCase()}`} aside={vote && nameOf(vote[`model_${side}`])}>
                <p class="reason">{battle[`reply_${side}`] || <em class="muted">Nothing</em>}</p>
              </Card>
            ))}
        </div>
        {isOpen && (
          <div class="actions ballot" role="group" aria-label="Your vote">
            {WINNERS.map((winner, index) => (
              <button
                aria-disabled={voting.isBusy}
                aria-keyshortcuts={String(index + 1)}
                onClick={() => choose(winner)}
              >
                <kbd aria-hidden="true">{index + 1}</kbd> {CHOICES[winner]}
              </button>
            ))}
          </div>
        )}
        <Waiting action={voting}>Sending your vote…</Waiting>
        <Failure of={isOpen ? voting : writing} />
        <Notice>{isOverruled && 'Your first vote had arrived, and a vote cannot be changed.'}</Notice>
        {vote && (
          <p role="status">
            You voted: <strong>{CHOICES[vote.winner]}</strong>. The conversation goes on from reply{' '}
            {vote.winner === 'model_b' ? 'B' : 'A'}.
          </p>
        )}
        <MessageBox key="box" name="arena" action={writing} heldBy={isOpen ? HOW_TO_VOTE : undefined} onSend={send} />
      </div>
    </Page>
  );
}
