import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { mayMove } from '../../domain/access/keys.js';
import { targetsOf } from '../../domain/inference/targets.js';
import { isRollingOut } from '../../domain/rollout/status.js';
import { standingText } from '../../domain/rollout/text.js';
import { useMe } from '../access/session.js';
import { api } from '../api.js';
import { Requirement } from '../evaluation/requirement.js';
import { useLive } from '../live.js';
import { Card, Loaded, Noted, Page, Table } from '../parts/basics.js';
import { Done, Targets } from '../parts/links.js';
import { rolloutPage } from '../paths.js';
import { Rollouts } from '../rollout/list.js';
import { AliasActions } from './alias-actions.js';

const ACTIONS = { set: 'Moved', rollback: 'Rolled back', remove: 'Removed' };

export function Alias({ name }: { name: string }): JSX.Element {
  const me = useMe();
  const live = useLive(name, () => Promise.all([api.aliasHistory(name), api.listRollouts(name)]));
  return (
    <Page title={`The alias ${name}`}>
      <Loaded live={live}>
        {([moves, rollouts]) => {
          const open = rollouts.find(isRollingOut);
          return (
            <div class="stack">
              <Card title="Leads to">
                <p class="large">
                  <Targets targets={targetsOf(moves[0])} />
                </p>
                {open ? (
                  <p class="notice">
                    {standingText(open)} <Link href={rolloutPage(open.rollout_id)}>Follow or steer it</Link>
                  </p>
                ) : mayMove(me, name) ? (
                  <AliasActions moves={moves} />
                ) : (
                  <p class="muted">Your key may not move it. An admin can allow that.</p>
                )}
              </Card>
              {me.role === 'admin' && <Requirement alias={name} />}
              <Rollouts rollouts={rollouts} />
              <Card title="History">
                <Table
                  label="History"
                  rows={moves}
                  keyOf={({ number }) => number}
                  columns={[
                    ['What', ({ action, reason }) => <Noted note={reason}>{ACTIONS[action]}</Noted>, 'name'],
                    ['To', (move) => <Targets targets={targetsOf(move)} />, 'name'],
                    ['When', ({ time, actor }) => <Done at={time} by={actor} />],
                  ]}
                />
              </Card>
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}
