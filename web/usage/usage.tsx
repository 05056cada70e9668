import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import type { UsageGroup, UsageRow } from '../../client/api.js';
import { dayOf, USAGE_COUNTS, USAGE_GROUPS } from '../../domain/usage/api.js';
import { api } from '../api.js';
import { useLive } from '../live.js';
import { Card, Figures, Loaded, Noted, Notice, Page, Table, type Column } from '../parts/basics.js';
import { Model } from '../parts/links.js';
import { aliasPage } from '../paths.js';
import { useQuery } from '../query.js';
import { titled } from '../text.js';

const MOST_SHOWN = 200;
const SPANS = { '0': 'Today', '6': 'The last 7 days', '29': 'The last 30 days', '364': 'The last 365 days' };
const COUNTS = { requests: 'Requests', failed: 'Failed', input_tokens: 'Tokens in', output_tokens: 'Tokens out' };
const CELLS: Record<UsageGroup, Column<UsageRow>[1]> = {
  key: ({ key_id, developer_uid }) => <Noted note={key_id ?? "The operator's key"}>{developer_uid}</Noted>,
  developer: ({ developer_uid }) => developer_uid,
  alias: ({ alias }) => (alias ? <Link href={aliasPage(alias)}>{alias}</Link> : 'None: asked by its id'),
  model: ({ submission_id: id }) => (id ? <Model id={id} /> : 'None, or deleted'),
  day: ({ day }) => day,
};

export function Usage(): JSX.Element {
  const [query, set] = useQuery();
  const by = USAGE_GROUPS.find((each) => each === query.by) ?? 'model';
  const days = Object.keys(SPANS).find((each) => each === query.days) ?? '29';
  const live = useLive([by, days], () => api.usage({ by: [by], since: dayOf(Date.now() - Number(days) * 86_400_000) }));
  return (
    <Page title="Usage">
      <div class="filters">
        <select aria-label="Count by" value={by} onChange={(event) => set({ by: event.currentTarget.value })}>
          {USAGE_GROUPS.map((each) => (
            <option value={each}>By {each}</option>
          ))}
        </select>
        <select aria-label="Days" value={days} onChange={(event) => set({ days: event.currentTarget.value })}>
          {Object.entries(SPANS).map(([value, name]) => (
            <option value={value}>{name}</option>
          ))}
        </select>
      </div>
      <Loaded live={live}>
        {({ rows, since, until, truncated }) => (
          <Card title={`From ${since} to ${until}, in UTC`}>
            {!truncated && (
              <Figures
                figures={USAGE_COUNTS.map((count) => [
                  COUNTS[count],
                  rows.reduce((sum, row) => sum + row[count], 0).toLocaleString('en'),
                ])}
              />
            )}
            <Table
              label="Usage"
              rows={rows.slice(by === 'day' ? -MOST_SHOWN : 0).slice(0, MOST_SHOWN)}
              empty="There were no requests."
              keyOf={({ day, key_id, developer_uid, alias, submission_id }) =>
                [day, key_id, developer_uid, alias, submission_id].join()
              }
              columns={[
                [titled(by), CELLS[by], 'name'],
                ...USAGE_COUNTS.map((count): Column<UsageRow> => [
                  COUNTS[count],
                  (row) => row[count].toLocaleString('en'),
                  'number',
                ]),
              ]}
            />
            <Notice>
              {rows.length > MOST_SHOWN &&
                `These are the ${MOST_SHOWN} ${by === 'day' ? 'newest' : 'busiest'}. \`slipway usage\` gives more.`}
            </Notice>
          </Card>
        )}
      </Loaded>
    </Page>
  );
}
