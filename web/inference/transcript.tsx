import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Action } from '../action.js';
import { useKept } from '../kept.js';

export interface Turn {
  sender: 'User' | 'Assistant';
  message: string;
}

export function Talk({ turns }: { turns: Turn[] }): JSX.Element | null {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => box.current?.scrollTo(0, box.current.scrollHeight), [turns.length, turns.at(-1)?.message]);
  if (turns.length === 0) return null;
  return (
    <div ref={box} class="talk" role="log" aria-label="Conversation" tabIndex={0}>
      {turns.map(({ sender, message }) => (
        <p class={sender === 'User' ? 'said own' : 'said'}>
          {(sender === 'User' ? message : message.trim()) || <em class="muted">Nothing</em>}
        </p>
      ))}
    </div>
  );
}

interface MessageBoxProps {
  /** What its draft is kept under. */
  name: string;
  action: Action;
  /** Why nothing can be sent now, if so. */
  heldBy?: string;
  /** If it rejects, or the page goes first, the message comes back into the box. */
  onSend: (message: string, signal: AbortSignal) => Promise<void>;
}

/** It keeps the focus and its text, whatever happens around it. A message is sent exactly as it was typed. */
export function MessageBox({ name, action, heldBy, onSend }: MessageBoxProps): JSX.Element {
  const [{ typed }, setDraft] = useKept(`message ${name}`, { typed: '', unanswered: '' });
  const box = useRef<HTMLTextAreaElement>(null);
  const giveBack = (): void =>
    setDraft((draft) => ({ typed: [draft.unanswered, draft.typed].filter(Boolean).join('\n'), unanswered: '' }));
  useLayoutEffect(giveBack, []);

  const isHeld = action.isBusy || heldBy !== undefined;
  const send = (event: Event): void => {
    event.preventDefault();
    box.current!.focus();
    if (isHeld || !typed.trim()) return;
    setDraft(() => ({ typed: '', unanswered: typed }));
    action.run((signal) =>
      onSend(typed, signal).then(
        () => setDraft((draft) => ({ ...draft, unanswered: '' })),
        (error: unknown) => {
          giveBack();
          throw error;
        },
      ),
    );
  };
  return (
    <form class="composer" onSubmit={send}>
      <textarea
        ref={box}
        id="message"
        aria-label="Message"
        aria-describedby="message-note"
        placeholder="Write a message"
        rows={Math.min(8, Math.max(2, typed.split('\n').length))}
        value={typed}
        onInput={({ currentTarget: { value } }) => setDraft((draft) => ({ ...draft, typed: value }))}
        onKeyDown={(event) => {
          if (event.key === 'Escape') event.currentTarget.blur();
          if (event.key === 'Enter' && !event.shiftKey && !event.isComposing) send(event);
        }}
      />
      <button class="primary" aria-disabled={isHeld}>
        Send
      </button>
      <small id="message-note">{heldBy ?? 'Enter sends, and Shift with Enter begins a new line.'}</small>
    </form>
  );
}
