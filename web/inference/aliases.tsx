import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { ApiError } from '../../client/api.js';
import { aliasName } from '../../domain/inference/alias.js';
import { targetsOf } from '../../domain/inference/targets.js';
import { useMe } from '../access/session.js';
import { api } from '../api.js';
import { faultAt } from '../forms/faults.js';
import { Ask, REASON } from '../forms/question.js';
import { filled, type Draft } from '../forms/values.js';
import { useLive } from '../live.js';
import { idNamed } from '../names.js';
import { Card, Loaded, Page, Table } from '../parts/basics.js';
import { Done, Targets } from '../parts/links.js';
import { aliasPage } from '../paths.js';
import { Rollouts } from '../rollout/list.js';
import { TARGET } from './alias-actions.js';

async function create(draft: Draft): Promise<{ goTo: string }> {
  const { data: name, error } = aliasName.safeParse(draft.name!.trim());
  if (error) throw faultAt('name', error.issues[0]!.message);
  const [last] = await api.aliasHistory(name).catch((fault: unknown) => {
    if (fault instanceof ApiError && fault.status === 404) return [];
    throw fault;
  });
  if (last?.submission_id) throw faultAt('name', `already leads to ${last.submission_id}. Move it on its own page.`);
  await api.setAlias(name, await idNamed(draft.submission_id, TARGET.key), {
    ...filled(draft, 'reason'),
    after: last?.number ?? 0,
  });
  return { goTo: aliasPage(name) };
}

export function Aliases(): JSX.Element {
  const { role, may_move } = useMe();
  const live = useLive(null, () => Promise.all([api.listAliases(), api.listRollouts()]));
  const add = (role === 'admin' || may_move.length > 0) && (
    <Ask
      label="New alias"
      isPrimary
      title="A new alias"
      yes="Create"
      fields={[{ key: 'name', label: 'Name', hint: 'Such as production', isRequired: true }, TARGET, REASON]}
      blamed={TARGET.key}
      act={create}
    />
  );
  return (
    <Page title="Aliases" aside={add}>
      <Loaded live={live}>
        {([aliases, rollouts]) => (
          <div class="stack">
            <Card title="Where each leads">
              <Table
                label="Aliases"
                rows={aliases}
                empty="There is none yet. An alias is a name, such as production, that your users call while you change the model behind it."
                keyOf={({ name }) => name}
                columns={[
                  ['Alias', ({ name }) => <Link href={aliasPage(name)}>{name}</Link>, 'name'],
                  ['Leads to', (move) => <Targets targets={targetsOf(move)} />, 'name'],
                  ['Moved', ({ time, actor }) => <Done at={time} by={actor} />, 'wide'],
                ]}
              />
            </Card>
            <Rollouts rollouts={rollouts} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}
