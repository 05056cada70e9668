import type { JSX } from 'preact';
import type { ExampleSet } from '../../client/api.js';
import { EXAMPLE_FILE_TOO_LARGE, MAX_EXAMPLE_FILE_BYTES } from '../../domain/evaluation/api.js';
import { useMe } from '../access/session.js';
import { api, chunksOf } from '../api.js';
import { faultAt } from '../forms/faults.js';
import type { FieldSpec } from '../forms/field.js';
import { Ask, type Question } from '../forms/question.js';
import { filled } from '../forms/values.js';
import { useLive } from '../live.js';
import { Card, Loaded, Table } from '../parts/basics.js';
import { Done } from '../parts/links.js';
import { referenceOf } from './request.js';

const FIELDS: FieldSpec[] = [
  {
    key: 'file',
    label: 'File',
    help: 'JSON Lines, JSON or CSV, with a question and its expected answer in each row.',
    kind: 'file',
    isRequired: true,
  },
  {
    key: 'name',
    label: 'Name',
    hint: "The file's",
    help: 'Other examples under the same name become its next version.',
  },
  { key: 'input', label: 'Column of the question', hint: 'Found by its name', isWide: false },
  { key: 'expected', label: 'Column of the answer', hint: 'Found by its name', isWide: false },
  { key: 'system', label: 'System message', hint: 'For the rows that have none', kind: 'lines' },
];

const add: NonNullable<Question['act']> = (draft, { file }) => {
  if (file!.size > MAX_EXAMPLE_FILE_BYTES) throw faultAt('file', EXAMPLE_FILE_TOO_LARGE);
  const name = draft.name?.trim() || file!.name.replace(/\.[^.]*$/, '');
  return api.addExamples(name, chunksOf(file!.stream()), filled(draft, 'file', 'input', 'expected', 'system'));
};

export function ExampleSets(): JSX.Element {
  const me = useMe();
  const live = useLive(null, () => api.listExamples());
  const remove = (set: ExampleSet): JSX.Element => (
    <Ask
      label="Delete"
      isDangerous
      title={`Delete ${referenceOf(set, me)}?`}
      says="Its examples go for good, with every model's answers to them and the scores."
      act={() => api.removeExamples(referenceOf(set, me))}
    />
  );
  return (
    <Card
      title="Sets of examples"
      aside={<Ask label="Add a set" title="Add a set of examples" yes="Add" fields={FIELDS} blamed="file" act={add} />}
    >
      <Loaded live={live}>
        {(sets) => (
          <Table
            label="Sets of examples"
            rows={sets}
            empty="There is none yet. Add a file of your own questions and answers, to learn which model does best on them."
            keyOf={(set) => referenceOf(set, me)}
            columns={[
              ['Set', (set) => referenceOf(set, me), 'name'],
              ['Examples', (set) => set.examples.toLocaleString('en'), 'number'],
              ['Usual scorer', (set) => set.scorer ?? 'None: it has no expected answers', 'wide'],
              ['Added', (set) => <Done at={set.created_at} by={set.developer_uid} />, 'wide'],
              ['Actions', remove, 'buttons'],
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
