import type { ComponentChildren, JSX } from 'preact';
import { STATUSES } from '../../domain/submission/status.js';
import { labelFilter, useQuery } from '../query.js';

/** By status and label. A change goes back to the first page. */
export function Filters({ children }: { children: ComponentChildren }): JSX.Element {
  const [{ status = '', label = '' }, set] = useQuery();
  return (
    <div class="filters" role="search">
      {children}
      <select
        aria-label="Status"
        value={status}
        onChange={({ currentTarget: { value } }) => set({ status: value, before: '' })}
      >
        <option value="">Any status</option>
        {STATUSES.map((each) => (
          <option>{each}</option>
        ))}
      </select>
      <input
        aria-label="Label"
        placeholder="label=value"
        value={label}
        onInput={({ currentTarget: { value } }) => set({ label: value, before: '' })}
      />
      {label.trim() && !labelFilter(label) && <small class="fault">A label needs key=value</small>}
    </div>
  );
}
