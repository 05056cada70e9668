import type { JSX } from 'preact';
import { api } from '../api.js';
import { useLive, useSettled } from '../live.js';

export interface FieldSpec {
  /** The request's, with dots between nested keys, so that the server's faults find their field. */
  key: string;
  label: string;
  /** What an empty one means. A choice with none cannot be empty. */
  hint?: string;
  /** Shown under it. */
  help?: string;
  kind?: 'lines' | 'switch' | 'secret' | 'number' | 'file' | 'model' | readonly string[];
  isWide?: boolean;
  isRequired?: boolean;
  /** It counts for this once, so no draft keeps it. */
  isConsent?: boolean;
}

interface FieldProps {
  id: string;
  spec: FieldSpec;
  value: string;
  fault?: string;
  onChange: (value: string, file?: File) => void;
}

export function Field(props: FieldProps): JSX.Element {
  const { id, spec, fault } = props;
  return (
    <div class={`field ${spec.isWide ? 'full' : ''} ${spec.kind === 'switch' ? 'switch' : ''}`}>
      <label for={id}>{spec.label}</label>
      <Control {...props} />
      {(fault ?? spec.help) && (
        <small id={`${id}-note`} class={fault && 'fault'}>
          {fault ?? spec.help}
        </small>
      )}
    </div>
  );
}

function Control({ id, spec: { kind, hint, help }, value, fault, onChange }: FieldProps): JSX.Element {
  const common = { id, 'aria-invalid': fault !== undefined, 'aria-describedby': (fault ?? help) && `${id}-note` };
  const onInput = ({ currentTarget }: { currentTarget: { value: string } }): void => onChange(currentTarget.value);
  const typed = { ...common, value, onInput, placeholder: hint, spellcheck: false, autocomplete: 'off' };
  if (typeof kind === 'object') {
    return (
      <select {...common} value={value} onInput={onInput}>
        {hint !== undefined && <option value="">{hint}</option>}
        {/* A value that is no longer offered must still show. */}
        {[...new Set([...kind, value])].filter(Boolean).map((each) => (
          <option key={each}>{each}</option>
        ))}
      </select>
    );
  }
  switch (kind) {
    case 'lines':
      return <textarea {...typed} rows={Math.min(8, Math.max(2, value.split('\n').length))} />;
    case 'switch':
      return (
        <input
          {...common}
          type="checkbox"
          checked={value === 'true'}
          onChange={({ currentTarget }) => onChange(currentTarget.checked ? 'true' : '')}
        />
      );
    case 'file': {
      const choose = (file?: File): void => onChange(file?.name ?? '', file);
      return <input {...common} type="file" onChange={({ currentTarget }) => choose(currentTarget.files?.[0])} />;
    }
    case 'model':
      return (
        <>
          <input {...typed} list={`${id}-choices`} />
          <Suggestions id={`${id}-choices`} typed={value} />
        </>
      );
    default:
      return (
        <input
          {...typed}
          type={kind === 'secret' ? 'password' : 'text'}
          inputMode={kind === 'number' ? 'decimal' : undefined}
        />
      );
  }
}

function Suggestions({ id, typed }: { id: string; typed: string }): JSX.Element {
  const q = useSettled(typed).trim() || undefined;
  const { data } = useLive(q, () => api.page({ q, limit: 10 }));
  return (
    <datalist id={id}>
      {data?.submissions.map(({ submission_id, model_name, aliases }) => (
        <option value={submission_id}>{[model_name, ...aliases].filter(Boolean).join(', ')}</option>
      ))}
    </datalist>
  );
}
