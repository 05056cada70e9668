import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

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
        <p class={sender === 'User' ? 'said own' : 'said'}>{message.trim() || <em class="muted">Nothing</em>}</p>
      ))}
    </div>
  );
}

/** `onSend` calls `giveBack` if the message was not answered, so that it need not be typed again. */
export function MessageBox({
  isBusy,
  onSend,
}: {
  isBusy: boolean;
  onSend: (message: string, giveBack: () => void) => void;
}): JSX.Element {
  const [message, setMessage] = useState('');
  const send = (event: Event): void => {
    event.preventDefault();
    if (isBusy || !message.trim()) return;
    setMessage('');
    onSend(message.trim(), () => setMessage((typed) => typed || message));
  };
  return (
    <form class="filters" onSubmit={send}>
      <input
        id="message"
        aria-label="Message"
        placeholder="Write a message"
        autocomplete="off"
        value={message}
        onInput={(event) => setMessage(event.currentTarget.value)}
      />
      <button class="primary" disabled={isBusy}>
        Send
      </button>
    </form>
  );
}
