import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Badge, Card, Loaded, Noted, Page, Table } from '../parts/basics.js';
import { Done } from '../parts/links.js';
import { comparisonPage } from '../paths.js';
import { ExampleSets } from './sets.js';
import { StartComparison } from './start.js';

export function Evaluations(): JSX.Element {
  const live = useLive(null, () => api.listComparisons());
  return (
    <Page title="Evaluations" aside={<StartComparison label="Evaluate or compare" isPrimary />}>
      <div class="stack">
        <ExampleSets />
        <Card title="Evaluations and comparisons">
          <Loaded live={live}>
            {(comparisons) => (
              <Table
                label="Evaluations and comparisons"
                rows={comparisons}
                empty="There has been none."
                keyOf={({ comparison_id }) => comparison_id}
                columns={[
                  [
                    'Models',
                    ({ comparison_id, models, on, scorer }) => (
                      <Noted note={`on ${on}, by ${scorer}`}>
                        <Link href={comparisonPage(comparison_id)}>{models.join(', ')}</Link>
                      </Noted>
                    ),
                    'name',
                  ],
                  [
                    'Result',
                    ({ status, recommendation }) => (
                      <Noted note={recommendation}>
                        <Badge status={status} />
                      </Noted>
                    ),
                    'name',
                  ],
                  ['Began', ({ created_at, developer_uid }) => <Done at={created_at} by={developer_uid} />, 'wide'],
                ]}
              />
            )}
          </Loaded>
        </Card>
      </div>
    </Page>
  );
}
