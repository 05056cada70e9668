import { createContext, type ComponentChildren, type JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { SubmissionRecord } from '../../client/api.js';
import type { Caller } from '../../domain/access/keys.js';
import type { Live } from '../live.js';

export const Me = createContext<Caller>({ developer_uid: '', role: 'inference' });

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

export function Problem({ children }: { children?: string }): JSX.Element | null {
  return children ? (
    <p class="problem" role="alert">
      {children}
    </p>
  ) : null;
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
      <Problem>{live.error}</Problem>
      {live.data !== undefined && children(live.data)}
    </>
  );
}

export function Badge({ status, health }: Partial<Pick<SubmissionRecord, 'health'>> & { status: string }): JSX.Element {
  const word = health === 'unhealthy' ? health : status;
  return <span class={`badge ${word}`}>{word}</span>;
}

/** A class of `number` aligns it right, and `wide` leaves it out on a phone. */
export type Column<Row> = [title: string, cell: (row: Row) => ComponentChildren, classes?: string];

export function Table<Row>({
  label,
  rows,
  columns,
}: {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
}): JSX.Element {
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
            <tr>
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
