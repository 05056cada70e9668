import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import type { CapacityReport } from '../../client/api.js';
import { formatBytes } from '../../domain/support/figures.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Card, Empty, Loaded, Page, Table, type Column } from '../parts/basics.js';
import { ago, pageOf, titled } from '../text.js';

type Claim = CapacityReport['claims'][number];

const amount = (name: string, value: number): string => (name === 'memory' ? formatBytes(value) : String(value));

const CLAIM: Column<Claim>[] = [
  [
    'Submission',
    ({ submission_id: id, developer_uid }) => (
      <>
        <Link href={pageOf(id)}>{id}</Link>
        <small>{developer_uid}</small>
      </>
    ),
    'name',
  ],
  ['For', ({ stage }) => titled(stage), 'wide'],
  [
    'Needs',
    ({ needs, processor }) =>
      processor
        ? `the processor, ${processor}`
        : Object.entries(needs)
            .map(([name, value]) => `${name}: ${amount(name, value)}`)
            .join(', '),
    'wide',
  ],
  ['Since', ({ since }) => ago(since), 'wide'],
];

export function Capacity(): JSX.Element {
  return (
    <Page title="Capacity">
      <Loaded live={useLive(null, () => api.capacity())}>
        {({ limits, used, claims }) => {
          const held = claims.filter(({ place }) => place === null);
          const waiting = claims.filter(({ place }) => place !== null);
          return (
            <div class="stack">
              <Card title="In use">
                {Object.keys(used).length === 0 && <Empty>Nothing is in use, and no limit is set.</Empty>}
                <dl class="figures">
                  {Object.entries(used).map(([name, value]) => (
                    <div>
                      <dt>{titled(name).replace('Gpus', 'GPUs')}</dt>
                      <dd>
                        {amount(name, value)}
                        <small>
                          {limits[name] === undefined ? 'with no limit' : `of ${amount(name, limits[name])}`}
                        </small>
                        {limits[name] !== undefined && <progress aria-label={name} value={value} max={limits[name]} />}
                      </dd>
                    </div>
                  ))}
                </dl>
              </Card>
              <Card title="Waiting">
                {waiting.length === 0 ? (
                  <Empty>Nobody waits.</Empty>
                ) : (
                  <Table
                    label="Waiting"
                    rows={waiting}
                    columns={[['#', ({ place }) => place], ...CLAIM, ['Waits for', (claim) => claim.waits_for]]}
                  />
                )}
              </Card>
              <Card title="Held">
                {held.length === 0 ? (
                  <Empty>No slot is held.</Empty>
                ) : (
                  <Table label="Held" rows={held} columns={CLAIM} />
                )}
              </Card>
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}
