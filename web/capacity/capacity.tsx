import type { JSX } from 'preact';
import type { CapacityReport } from '../../client/api.js';
import { amount as inWords } from '../../domain/capacity/queue.js';
import { formatBytes } from '../../domain/support/figures.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Card, Empty, Figures, Loaded, Noted, Page, Table, type Column } from '../parts/basics.js';
import { Done, Model } from '../parts/links.js';
import { titled } from '../text.js';

type Claim = CapacityReport['claims'][number];

const amount = (name: string, value: number): string => (name === 'memory' ? formatBytes(value) : String(value));

function needsText({ needs, processor }: Claim): string {
  if (processor) return processor === 'alone' ? 'All of it' : 'A share';
  return Object.entries(needs)
    .map(([name, value]) => inWords(name, value))
    .join(', ');
}

const COLUMNS: Column<Claim>[] = [
  [
    'Submission',
    (claim) => (
      <Noted note={claim.developer_uid}>
        <Model id={claim.submission_id} />
      </Noted>
    ),
    'name',
  ],
  ['For', ({ stage }) => titled(stage)],
  ['Needs', needsText, 'wide'],
  ['Since', ({ since }) => <Done at={since} />, 'wide'],
];

export function Capacity(): JSX.Element {
  return (
    <Page title="Capacity">
      <Loaded live={useLive(null, () => api.capacity())}>
        {({ limits, used, claims }) => {
          const slots = claims.filter(({ processor }) => !processor);
          const turns = claims.filter(({ processor }) => processor);
          return (
            <div class="stack">
              <Card title="In use">
                {Object.keys(used).length === 0 && <Empty>Nothing is in use, and no limit is set.</Empty>}
                <Figures
                  figures={Object.entries(used).map(([name, value]) => [
                    titled(name).replace('Gpus', 'GPUs'),
                    amount(name, value),
                    limits[name] === undefined ? (
                      'with no limit'
                    ) : (
                      <>
                        of {amount(name, limits[name])}
                        <progress aria-label={name} value={value} max={limits[name]} />
                      </>
                    ),
                  ])}
                />
              </Card>
              <Claims title="Holding a slot" claims={slots} />
              <Claims title="Waiting for a slot" claims={slots} isQueue />
              <Claims title="Using the processor" claims={turns} />
              <Claims title="Waiting for the processor" claims={turns} isQueue />
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Claims({
  title,
  claims,
  isQueue = false,
}: {
  title: string;
  claims: Claim[];
  isQueue?: boolean;
}): JSX.Element {
  const rows = claims.filter(({ place }) => (place !== null) === isQueue);
  return (
    <Card title={title}>
      <Table
        label={title}
        rows={rows}
        empty="Nobody."
        keyOf={({ submission_id, stage, since }) => [submission_id, stage, since].join()}
        columns={
          isQueue
            ? [['#', ({ place }) => place], ...COLUMNS, ['Waits for', (claim) => claim.waits_for, 'name']]
            : COLUMNS
        }
      />
    </Card>
  );
}
