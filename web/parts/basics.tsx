import type { ComponentChildren, JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Action } from '../action.js';
import type { Live } from '../live.js';
import { problemText, statusWord } from '../text.js';

type MaybeText = { children?: string | false | null };

interface Titled {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, aside, children }: Titled): JSX.Element {
  useEffect(() => void (document.title = `${title} · Slipway`), [title]);
  return (
    <>
      <div class="heading">
        <h1>{title}</h1>
        {aside}
      </div>
      {children}
    </>
  );
}

export function Card({ title, aside, children }: Titled): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <div class="heading">
        <h2>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

export function Problem({ children }: MaybeText): JSX.Element | null {
  return children ? (
    <p class="problem" role="alert">
      {children}
    </p>
  ) : null;
}

export function Failure({ of: { error } }: { of: Action }): JSX.Element {
  return <Problem>{error !== undefined && problemText(error)}</Problem>;
}

export function Notice({ children }: MaybeText): JSX.Element | null {
  return children ? (
    <p class="notice" role="status">
      {children}
    </p>
  ) : null;
}

/** With a line of small print under it. */
export function Noted({ note, children }: { note: ComponentChildren; children: ComponentChildren }): JSX.Element {
  return (
    <>
      {children}
      {note && <small>{note}</small>}
    </>
  );
}

export function Figures({
  figures,
}: {
  figures: [name: string, value: string, note?: ComponentChildren][];
}): JSX.Element {
  return (
    <dl class="figures">
      {figures.map(([name, value, note]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Noted note={note}>{value}</Noted>
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="empty">{children}</p>;
}

export function Loaded<Data>({
  live,
  children,
}: {
  live: Live<Data>;
  children: (data: Data) => ComponentChildren;
}): JSX.Element {
  if (live.data === undefined && !live.error)
    return (
      <p class="empty" role="status">
        Loading…
      </p>
    );
  return (
    <>
      <Problem>
        {live.error && (live.data === undefined ? live.error : `This may be out of date. ${live.error}`)}
      </Problem>
      {live.data !== undefined && children(live.data)}
    </>
  );
}

export function Badge({ status, children }: { status: string; children?: string }): JSX.Element {
  return <span class={`badge ${status}`}>{children ?? statusWord(status)}</span>;
}

/** A class of `number` aligns it right, and `wide` leaves it out on a phone. */
export type Column<Row> = [title: string | JSX.Element, cell: (row: Row) => ComponentChildren, classes?: string];

export function Table<Row>({
  label,
  rows,
  keyOf,
  columns,
  empty,
}: {
  label: string;
  rows: Row[];
  /** So that the focus stays on its record when rows come and go. */
  keyOf: (row: Row) => string | number;
  columns: Column<Row>[];
  /** Said in place of a table with no rows. */
  empty?: string;
}): JSX.Element {
  if (empty && rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div class="scroll" role="group" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(([title, , classes]) => (
              <th scope="col" class={classes}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(([, cell, classes]) => (
                <td class={classes}>{cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Code({ label, children }: { label: string; children: string }): JSX.Element {
  return (
    <pre role="group" aria-label={label} tabIndex={0}>
      {children}
    </pre>
  );
}
