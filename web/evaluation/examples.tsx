import type { JSX } from 'preact';
import type { Comparison, ExamplePage } from '../../client/api.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Card, Empty, Loaded, Table, type Column } from '../parts/basics.js';
import { useQuery } from '../query.js';

type Row = ExamplePage['examples'][number];

export function ChangedExamples({
  comparison: { comparison_id, rows },
}: {
  comparison: Comparison;
}): JSX.Element | null {
  const [{ model: chosen }, set] = useQuery();
  const models = rows
    .filter(({ difference }) => difference ?? rows.length === 1)
    .map(({ submission_id }) => submission_id);
  const model = models.find((each) => each === chosen) ?? models[0];
  const live = useLive([comparison_id, model], async () => {
    if (model === undefined) return null;
    const kinds = rows.length === 1 ? (['lowest'] as const) : (['better', 'worse'] as const);
    return Promise.all(
      kinds.map(async (only) => ({ only, page: await api.comparedExamples(comparison_id, { model, only }) })),
    );
  });
  if (model === undefined) return null;
  return (
    <>
      <div class="filters">
        <select
          aria-label="Whose examples"
          value={model}
          onChange={(event) => set({ model: event.currentTarget.value })}
        >
          {models.map((each) => (
            <option value={each}>{each}</option>
          ))}
        </select>
      </div>
      <Loaded live={live}>
        {(found) => (
          <div class="stack">
            {found?.map(({ only, page }) => (
              <Examples how={only === 'lowest' ? 'the lowest scores' : only} model={model} page={page} />
            ))}
          </div>
        )}
      </Loaded>
    </>
  );
}

function Examples({
  how,
  model,
  page: { count, other, examples },
}: {
  how: string;
  model: string;
  page: ExamplePage;
}): JSX.Element {
  const said = (answer: Row['other']): string =>
    answer?.failure ? `${answer.text ?? ''} (${answer.failure})` : (answer?.text ?? answer?.score?.toFixed(2) ?? '-');
  return (
    <Card title={`Examples that got ${how}: ${count}`}>
      {count === 0 ? (
        <Empty>There are none.</Empty>
      ) : (
        <Table<Row>
          label={`Examples that got ${how}`}
          rows={examples}
          keyOf={({ line }) => line}
          columns={[
            ['Line', ({ line }) => line],
            ['Asked', ({ asked }) => asked, 'prose'],
            ['Expected', ({ expected }) => expected ?? '-', 'prose'],
            ...(other ? [[other, (row) => said(row.other), 'prose'] satisfies Column<Row>] : []),
            [model, ({ answer }) => said(answer), 'prose'],
          ]}
        />
      )}
      {count > examples.length && <p class="muted">These are the first {examples.length}.</p>}
    </Card>
  );
}
