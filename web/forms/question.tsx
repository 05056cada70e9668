import { createContext, type ComponentChildren, type JSX } from 'preact';
import { useContext, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useLocation } from 'wouter-preact';
import { ApiError } from '../../client/api.js';
import { Problem } from '../parts/basics.js';
import { Waiting } from '../parts/waiting.js';
import type { FieldSpec } from './field.js';
import { textOf, useForm, type FormSpec, type Sending } from './form.js';
import type { Draft } from './values.js';

export interface Question extends Pick<FormSpec, 'initial' | 'blamed'> {
  title: string;
  says?: string;
  /** The button that does it. */
  yes?: string;
  isDangerous?: boolean;
  fields?: FieldSpec[] | FormSpec['fields'];
  /** It must send the state that it was made from, for the server to refuse if that has changed. It may give a page to go to. Without it, the dialog only says why nothing can be done. */
  act?: (draft: Draft, sending: Sending) => Promise<{ goTo: string } | object | null | void>;
}

const Asking = createContext<(question: Question) => void>(() => {});

/** A button that asks before it acts. The question stays as it was when it was pressed, whatever the page shows later. */
export function Ask({ label, isPrimary, ...question }: Question & { label: string; isPrimary?: boolean }): JSX.Element {
  const ask = useContext(Asking);
  return (
    <button
      type="button"
      class={question.isDangerous ? 'danger' : isPrimary ? 'primary' : ''}
      aria-haspopup="dialog"
      onClick={() => ask(question)}
    >
      {label}
    </button>
  );
}

/** Holds the dialog apart from the page, so that it outlives the button that opened it. */
export function Questions({ children }: { children: ComponentChildren }): JSX.Element {
  const [path] = useLocation();
  const [question, ask] = useState<Question>();
  useLayoutEffect(() => ask(undefined), [path]);
  return (
    <Asking.Provider value={ask}>
      {children}
      {question && (
        <Dialog
          key={question.title}
          question={question}
          onClose={() => ask((open) => (open === question ? undefined : open))}
        />
      )}
    </Asking.Provider>
  );
}

function Dialog({ question, onClose }: { question: Question; onClose: () => void }): JSX.Element {
  const { title, says, yes = 'Yes, go on', isDangerous, fields = [], act, ...spec } = question;
  const fieldsOf = typeof fields === 'function' ? fields : () => fields;
  // What was typed over one state must not come back over another.
  const form = useForm({ ...spec, name: `${title} ${textOf(spec.initial ?? {})}`, fields: fieldsOf });
  const [, navigate] = useLocation();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const close = ({ keepsDraft = false } = {}): void => {
    dialog.current?.close();
    if (!keepsDraft) form.reset();
    onClose();
  };
  const confirm = async (sending: Sending): Promise<void> => {
    const result = await act!(form.draft, sending);
    if (sending.signal.aborted) return;
    close();
    if (result && 'goTo' in result) navigate(result.goTo);
  };
  // Asking again would be refused again. The user must look at the page first.
  const { error, isBusy } = form.action;
  const isOvertaken = error instanceof ApiError && error.code === 'changed';
  const shown = fieldsOf(form.draft).map((field) => ({ ...field, isWide: field.isWide ?? true }));
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <div class="stack">
        <h2>{title}</h2>
        {says && <p>{says}</p>}
        {shown.length > 0 && form.show(shown)}
        <Problem>{form.problem}</Problem>
        <Waiting action={form.action}>Sent. It may take effect even if you stop waiting.</Waiting>
        <div class="actions">
          <button onClick={() => close({ keepsDraft: isBusy || error !== undefined })}>
            {isOvertaken || isBusy ? 'Close' : 'Go back'}
          </button>
          {act && !isOvertaken && (
            <button
              class={isDangerous ? 'danger' : 'primary'}
              aria-disabled={isBusy}
              onClick={() => form.send(confirm)}
            >
              {yes}
            </button>
          )}
        </div>
      </div>
    </dialog>
  );
}

export const REASON: FieldSpec = { key: 'reason', label: 'Reason', hint: 'For the history' };
