import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { LogPage } from '../../client/api.js';
import { api } from '../api.js';
import { useLive, useSettled } from '../live.js';
import { Card, Empty, Loaded } from '../parts/basics.js';
import { when } from '../text.js';

const PAGE_SIZE = 200;

export function Log({ id }: { id: string }): JSX.Element {
  const [{ typed, before }, setView] = useState<{ typed: string; before?: number }>({ typed: '' });
  const q = useSettled(typed).trim() || undefined;
  const live = useLive([id, q, before], () => readBack(id, q, before));
  const lines = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) lines.current?.scrollTo(0, lines.current.scrollHeight);
  }, [live.data]);

  const search = (
    <input
      type="search"
      aria-label="Search the log"
      placeholder="Search the log"
      maxLength={200}
      value={typed}
      onInput={(event) => setView({ typed: event.currentTarget.value })}
    />
  );
  return (
    <Card title="Log" aside={search}>
      <Loaded live={live}>
        {({ events, earlier }) => (
          <>
            <div
              {...{ ref: lines, class: 'log', tabIndex: 0 }}
              role="group"
              aria-label="Lines of the log"
              onScroll={({ currentTarget: box }) =>
                (isAtEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 20)
              }
            >
              {events.length === 0 && <Empty>No line matches.</Empty>}
              {events.map((event) => (
                <div key={event.cursor} class={event.type === 'log' ? event.level : event.type}>
                  <time dateTime={event.time}>{when(event.time)}</time>
                  <span class="muted source">{event.source}</span>
                  <span>{event.message}</span>
                </div>
              ))}
            </div>
            {(earlier !== null || before) && (
              <div class="actions">
                <button disabled={earlier === null} onClick={() => setView({ typed, before: earlier! })}>
                  Earlier lines
                </button>
                <button disabled={!before} onClick={() => setView({ typed })}>
                  Latest lines
                </button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}

/** The server searches a stretch at a time. */
async function readBack(id: string, q: string | undefined, before: number | undefined): Promise<LogPage> {
  let page = await api.log(id, { q, before, limit: PAGE_SIZE });
  while (page.events.length < PAGE_SIZE && page.earlier !== null) {
    const next = await api.log(id, { q, before: page.earlier, limit: PAGE_SIZE });
    page = { events: [...next.events, ...page.events], earlier: next.earlier };
  }
  return page;
}
