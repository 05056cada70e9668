import type { JSX } from 'preact';
import type { SubmissionRecord } from '../../client/api.js';
import { api } from '../api.js';
import { Comparisons } from '../evaluation/comparison.js';
import { Field } from '../forms/field.js';
import { useLive, useSettled } from '../live.js';
import { MODEL_HINT, submissionsNamed, whyNotOne } from '../names.js';
import { Loaded, Page } from '../parts/basics.js';
import { useQuery } from '../query.js';
import { Differences } from './differences.js';
import { Matchups } from './matchups.js';

/** A model from an imported file has ratings, and no record. */
interface Side {
  id: string;
  record?: SubmissionRecord;
  fault?: string;
}

async function sideNamed(name: string): Promise<Side | undefined> {
  if (!name) return undefined;
  const found = await submissionsNamed(name);
  if (found.length === 1) return { id: found[0]!.submission_id, record: found[0] };
  const hasFought = found.length === 0 && (await api.matchups(name, name)).some(({ a }) => a.num_battles > 0);
  return { id: name, fault: hasFought ? undefined : whyNotOne(name, found) };
}

export function Compare(): JSX.Element {
  const [{ a = '', b = '' }, set] = useQuery();
  const names = [useSettled(a).trim(), useSettled(b).trim()];
  const live = useLive(names, () => Promise.all(names.map(sideNamed)));
  const picker = (key: 'a' | 'b', at: number, label: string): JSX.Element => (
    <Field
      id={key}
      spec={{ key, label, kind: 'model', hint: MODEL_HINT }}
      value={{ a, b }[key]}
      fault={live.data?.[at]?.fault}
      onChange={(value) => set({ [key]: value, comparison: '', model: '' })}
    />
  );
  return (
    <Page title="Compare">
      <div class="stack">
        <div class="card fields">
          {picker('a', 0, 'First model')}
          {picker('b', 1, 'Second model')}
        </div>
        <Loaded live={live}>
          {([first, second]) => {
            if (first?.fault ?? second?.fault) return null;
            if (!first || !second) return <Comparisons of={[first ?? second ?? []].flat().map(({ id }) => id)} />;
            return (
              <>
                <Matchups first={first.id} second={second.id} />
                {first.record && second.record && <Differences pair={[first.record, second.record]} />}
                <Comparisons of={[first.id, second.id]} />
              </>
            );
          }}
        </Loaded>
      </div>
    </Page>
  );
}
