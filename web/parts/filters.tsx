import type { ComponentChildren, JSX } from 'preact';
import { STATUSES, type Status } from '../../domain/submission/status.js';
import { faultsOf } from '../forms/faults.js';
import { pairsIn } from '../forms/values.js';
import { useSettled } from '../live.js';
import { useQuery } from '../query.js';
import { statusWord } from '../text.js';

const faultIn = (label: string): string | undefined => faultsOf(() => pairsIn(label, 'label'))[0]?.message;

/** What `Filters` asks for. */
export function useFilters(): { status: Status[]; labels: Record<string, string> } {
  const [{ status, label = '' }] = useQuery();
  const settled = useSettled(label);
  return {
    status: STATUSES.filter((each) => each === status),
    labels: faultIn(settled) ? {} : pairsIn(settled, 'label'),
  };
}

/** By status and label. A change goes back to the first page. */
export function Filters({ children }: { children: ComponentChildren }): JSX.Element {
  const [{ status = '', label = '' }, set] = useQuery();
  const fault = faultIn(label);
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
          <option value={each}>{statusWord(each)}</option>
        ))}
      </select>
      <input
        aria-label="Label"
        aria-invalid={fault !== undefined}
        placeholder="label=value"
        value={label}
        onInput={({ currentTarget: { value } }) => set({ label: value, before: '' })}
      />
      {fault && <small class="fault">The label is not applied: it {fault}</small>}
    </div>
  );
}
