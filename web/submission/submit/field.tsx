import type { JSX } from 'preact';
import type { FieldSpec } from './fields.js';

interface FieldProps extends Omit<FieldSpec, 'key'> {
  name: string;
  value: string;
  fault?: string;
  onChange: (value: string) => void;
}

export function Field({ name, label, hint, kind, isWide, value, fault, onChange }: FieldProps): JSX.Element {
  const common = {
    id: name,
    value,
    'aria-invalid': fault !== undefined,
    'aria-describedby': fault && `${name}-fault`,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onChange(currentTarget.value),
  };
  const typed = { ...common, placeholder: hint, spellcheck: false, autocomplete: 'off' };
  let control = (
    <input
      {...typed}
      type={kind === 'secret' ? 'password' : 'text'}
      inputMode={kind === 'number' ? 'decimal' : undefined}
    />
  );
  if (kind === 'lines') control = <textarea {...typed} rows={2} />;
  if (kind === 'switch') {
    control = (
      <input
        id={name}
        type="checkbox"
        checked={value === 'true'}
        onChange={({ currentTarget }) => onChange(currentTarget.checked ? 'true' : '')}
      />
    );
  }
  if (typeof kind === 'object') {
    control = (
      <select {...common}>
        <option value="">{hint}</option>
        {kind.map((each) => (
          <option>{each}</option>
        ))}
      </select>
    );
  }
  return (
    <div class={`field ${isWide ? 'full' : ''} ${kind === 'switch' ? 'switch' : ''}`}>
      <label for={name}>{label}</label>
      {control}
      {fault && (
        <small id={`${name}-fault`} class="fault">
          {fault}
        </small>
      )}
    </div>
  );
}
