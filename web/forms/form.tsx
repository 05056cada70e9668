import type { JSX } from 'preact';
import { useEffect, useId, useRef, useState } from 'preact/hooks';
import { InvalidInput, type Fault } from '../../domain/support/errors.js';
import { useAction, type Action } from '../action.js';
import { useKept } from '../kept.js';
import { placed } from './faults.js';
import { Field, type FieldSpec } from './field.js';
import type { Draft } from './values.js';

export interface FormSpec {
  /** What its draft is kept under. */
  name: string;
  fields: (draft: Draft) => FieldSpec[];
  initial?: Draft;
  /** What can be told without the server. */
  check?: (draft: Draft) => Fault[];
  /** The field of a refusal that names none. */
  blamed?: string;
}

export interface Sending {
  signal: AbortSignal;
  /** The same for the same draft, so that sending it again after a lost answer makes nothing twice. */
  idempotencyKey: string;
  file?: File;
}

export interface Form {
  draft: Draft;
  change: (changes: Draft) => void;
  /** Forgets the draft. */
  reset: () => void;
  /** Unless a field has a fault. */
  send: (work: (sending: Sending) => Promise<unknown>) => void;
  action: Action;
  /** What is wrong, and belongs to no field. */
  problem: string;
  show: (fields: FieldSpec[], change?: Form['change']) => JSX.Element;
}

/** Keeps the draft, puts each fault at its field and the focus on the first, and drops a refusal once the draft changes. */
export function useForm({ name, fields: fieldsOf, initial, check, blamed }: FormSpec): Form {
  const id = useId();
  const [typed, setTyped] = useKept<Draft>(`form ${name}`, {});
  const [secrets, setSecrets] = useKept<Draft>(`secrets ${name}`, {}, { isSecret: true });
  const [keys, setKeys] = useKept<Draft>(`keys ${name}`, {});
  const [chosen, choose] = useState<Draft>({});
  const file = useRef<File>();
  const [tries, setTries] = useState(0);
  const [sent, setSent] = useState('');
  const action = useAction();

  const draft = { ...initial, ...typed, ...secrets, ...chosen };
  const fields = fieldsOf(draft);
  const missing = fields.filter(({ key, isRequired }) => isRequired && !draft[key]?.trim());
  const found = [...missing.map(({ key }) => ({ key, message: 'is required' })), ...(check?.(draft) ?? [])];
  const own = found.length > 0 ? placed(new InvalidInput(name, found), fields) : [];
  const refused = sent === textOf(draft) ? placed(action.error, fields, blamed) : [];
  const faults = [...own.filter(({ key }) => tries > 0 || typed[key]), ...refused];
  useEffect(() => {
    if (tries > 0) document.querySelector<HTMLElement>(`[id^="${id}:"][aria-invalid=true]`)?.focus();
  }, [tries, action.error]);

  const change: Form['change'] = (changes) => {
    for (const [key, value] of Object.entries(changes)) {
      const { kind, isConsent } = fields.find((field) => field.key === key) ?? {};
      const set = kind === 'secret' ? setSecrets : kind === 'file' || isConsent ? choose : setTyped;
      set((earlier: Draft) => ({ ...earlier, [key]: value }));
    }
  };
  const send: Form['send'] = (work) => {
    setTries(tries + 1);
    if (own.length > 0) return;
    const text = textOf({ ...initial, ...typed });
    const idempotencyKey = keys[text] ?? crypto.getRandomValues(new Uint32Array(4)).join('-');
    setKeys((earlier) => ({ ...earlier, [text]: idempotencyKey }));
    setSent(textOf(draft));
    action.run((signal) => work({ signal, idempotencyKey, file: file.current }));
  };
  const show: Form['show'] = (specs, onChange = change) => (
    <div class="fields">
      {specs.map((spec) => (
        <Field
          key={spec.key}
          id={`${id}:${spec.key}`}
          spec={spec}
          value={draft[spec.key] ?? ''}
          fault={messagesAt(faults, spec.key) || undefined}
          onChange={(value, picked) => {
            // Another file may have the same name.
            if (spec.kind === 'file') {
              file.current = picked;
              setSent('');
            }
            onChange({ [spec.key]: value });
          }}
        />
      ))}
    </div>
  );
  const reset = (): void => [setTyped, setSecrets, setKeys].forEach((set) => set(() => undefined));
  return { draft, change, reset, send, action, show, problem: messagesAt(faults, '') };
}

function messagesAt(faults: Fault[], at: string): string {
  const own = faults.filter(({ key }) => key === at).map(({ message }) => message);
  return own[0] === 'is required' ? own[0] : [...new Set(own)].join('\n');
}

/** Equal for two drafts that say the same. */
export function textOf(draft: Draft): string {
  return JSON.stringify(
    Object.entries(draft)
      .filter(([, text]) => text)
      .sort(),
  );
}
