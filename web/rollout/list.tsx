import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import type { Rollout } from '../../client/api.js';
import { statusText } from '../../domain/rollout/text.js';
import { Badge, Card, Noted, Table } from '../parts/basics.js';
import { Done, Model } from '../parts/links.js';
import { rolloutPage } from '../paths.js';

export function Rollouts({ rollouts }: { rollouts: Rollout[] }): JSX.Element {
  return (
    <Card title="Rollouts">
      <Table
        label="Rollouts"
        rows={rollouts}
        empty="There has been none. A rollout moves an alias to a model step by step, and back if it is worse."
        keyOf={({ rollout_id }) => rollout_id}
        columns={[
          [
            'Rollout',
            ({ rollout_id: id, alias }) => (
              <Noted note={`to ${alias}`}>
                <Link href={rolloutPage(id)}>{id}</Link>
              </Noted>
            ),
            'name',
          ],
          [
            'Candidate',
            ({ candidate, incumbent }) => (
              <Noted note={`in place of ${incumbent}`}>
                <Model id={candidate} />
              </Noted>
            ),
            'name',
          ],
          ['Status', (each) => <Badge status={each.status}>{statusText(each)}</Badge>],
          ['Began', ({ created_at, actor }) => <Done at={created_at} by={actor} />, 'wide'],
        ]}
      />
    </Card>
  );
}
