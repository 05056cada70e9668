import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Battle, Vote } from '../../client/api.js';
import { api } from '../api.js';
import { useAction } from '../live.js';
import { Card, Empty, Page, Problem } from '../parts/basics.js';
import { MessageBox, Talk, type Turn } from '../inference/transcript.js';

const CHOICES: [winner: Vote['winner'], label: string][] = [
  ['model_a', 'A is better'],
  ['model_b', 'B is better'],
  ['tie', 'A tie'],
  ['both_bad', 'Both are bad'],
];

export function Arena(): JSX.Element {
  const [{ turns, battle, vote }, setState] = useState<{ turns: Turn[]; battle?: Battle; vote?: Vote }>({ turns: [] });
  const { run, isBusy, error } = useAction();
  const ballot = useRef<HTMLDivElement>(null);
  const isOpen = battle !== undefined && !vote;

  const send = (message: string, giveBack: () => void): void => {
    // The conversation goes on from the reply that won.
    const kept: Turn[] = battle
      ? [{ sender: 'Assistant', message: vote?.winner === 'model_b' ? battle.reply_b : battle.reply_a }]
      : [];
    const chat_history: Turn[] = [...turns, ...kept, { sender: 'User', message }];
    setState({ turns: chat_history });
    run(async () => {
      try {
        setState({ turns: chat_history, battle: await api.battle({ chat_history }) });
      } catch (fault) {
        setState({ turns, battle, vote });
        giveBack();
        throw fault;
      }
    });
  };
  const choose = (winner: Vote['winner']): void =>
    run(async () => setState({ turns, battle, vote: await api.vote(battle!.battle_id, winner) }));

  useEffect(() => (isOpen ? ballot.current : document.getElementById('message'))?.focus(), [isOpen]);
  const onKeyDown = (event: KeyboardEvent): void => {
    const [winner] = CHOICES[Number(event.key) - 1] ?? [];
    if (!winner || !isOpen || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    choose(winner);
  };

  const restart = turns.length > 0 && (
    <button disabled={isBusy} onClick={() => setState({ turns: [] })}>
      New conversation
    </button>
  );
  return (
    <Page title="Arena" aside={restart}>
      <div class="stack arena" ref={ballot} tabIndex={-1} onKeyDown={onKeyDown}>
        <div class="card">
          <Talk turns={turns} />
          {turns.length === 0 && (
            <Empty>Two models answer your message. Vote for the better reply, and then see who they were.</Empty>
          )}
          {isBusy && !battle && (
            <p class="empty" role="status">
              Two models are writing…
            </p>
          )}
        </div>
        {battle && (
          <div class="columns" aria-live="polite">
            {(['a', 'b'] as const).map((side) => (
              <Card
                title={`Reply ${side.toUpperCase()}`}
                aside={
                  vote && (
                    <span class={vote.winner === `model_${side}` ? 'badge passed' : 'badge'}>
                      {vote[`model_${side}`]}
                    </span>
                  )
                }
              >
                <p class="reason">{battle[`reply_${side}`] || <em class="muted">Nothing</em>}</p>
              </Card>
            ))}
          </div>
        )}
        <Problem>{error}</Problem>
        {isOpen ? (
          <div class="actions ballot" role="group" aria-label="Your vote">
            {CHOICES.map(([winner, label], index) => (
              <button disabled={isBusy} aria-keyshortcuts={String(index + 1)} onClick={() => choose(winner)}>
                <kbd aria-hidden="true">{index + 1}</kbd> {label}
              </button>
            ))}
          </div>
        ) : (
          <MessageBox isBusy={isBusy} onSend={send} />
        )}
      </div>
    </Page>
  );
}
