import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { ApiKey, KeyChange, NewApiKey } from '../../client/api.js';
import { rateText } from '../../domain/access/key-limits.js';
import { hasExpired, ROLES } from '../../domain/access/keys.js';
import { limitsText } from '../../domain/access/text.js';
import { api } from '../api.js';
import type { FieldSpec } from '../forms/field.js';
import { Ask } from '../forms/question.js';
import { listIn, type Draft } from '../forms/values.js';
import { useLive } from '../live.js';
import { Badge, Card, Code, Loaded, Noted, Page, Table } from '../parts/basics.js';
import { Done } from '../parts/links.js';
import { useMe } from './session.js';

const OWNER: FieldSpec[] = [
  { key: 'developer_uid', label: 'Name', hint: "The person's or the team's", isRequired: true },
  {
    key: 'role',
    label: 'Role',
    help: 'A developer controls their own submissions. An inference key only asks models.',
    kind: ROLES,
  },
];

function limitFields(role?: string): FieldSpec[] {
  const models = {
    key: 'models',
    label: 'Models',
    hint: 'All of them',
    help: 'The only ids and aliases that it may ask, with commas between.',
  };
  const aliases = { key: 'may_move', label: 'Aliases that it may move', hint: 'None' };
  return [
    ...(role === 'inference' ? [models] : role === 'developer' ? [aliases] : []),
    { key: 'rate', label: 'Rate', hint: 'No limit', help: 'Such as 60/min.', isWide: false },
    { key: 'expires_at', label: 'Expires', hint: 'Never', help: 'Such as 2027-01-31 or 30d.', isWide: false },
  ];
}

function draftOf({ models, may_move, rate, expires_at }: ApiKey): Draft {
  return {
    models: models?.join(', ') ?? '',
    may_move: may_move.join(', '),
    rate: rate ? rateText(rate) : '',
    expires_at: expires_at ?? '',
  };
}

/** Only what was edited, so that another admin's change to the rest stays. */
function changeOf(role: string | undefined, draft: Draft, before: Draft = {}): KeyChange {
  const models = listIn(draft.models);
  const all: Record<string, unknown> = {
    models: models.length > 0 ? models : null,
    may_move: listIn(draft.may_move),
    rate: draft.rate?.trim() || null,
    expires_at: draft.expires_at?.trim() || null,
  };
  const edited = limitFields(role).filter(({ key }) => (draft[key] ?? '') !== (before[key] ?? ''));
  return Object.fromEntries(edited.map(({ key }) => [key, all[key]]));
}

export function Keys(): JSX.Element {
  const me = useMe();
  const live = useLive(null, () => api.listKeys());
  const [made, setMade] = useState<NewApiKey>();
  const create = async (draft: Draft): Promise<void> =>
    setMade(
      await api.createKey({
        developer_uid: draft.developer_uid!.trim(),
        role: draft.role as ApiKey['role'],
        ...changeOf(draft.role, draft),
      }),
    );
  const actions = (key: ApiKey): JSX.Element | false => {
    const { key_id, developer_uid, role } = key;
    const whose = `the key ${key_id} of ${developer_uid}`;
    return (
      !key.revoked_at && (
        <div class="actions">
          <Ask
            label="Limit"
            title={`Limit ${whose}`}
            yes="Save"
            initial={draftOf(key)}
            fields={limitFields(role)}
            act={(draft) => api.updateKey(key_id, changeOf(role, draft, draftOf(key)))}
          />
          <Ask
            label="Revoke"
            isDangerous
            title={`Revoke ${whose}?`}
            says={`It stops working for good, and its sessions end${key_id === me.key_id ? ', this one among them' : ''}.`}
            act={() => api.revokeKey(key_id)}
          />
        </div>
      )
    );
  };
  const add = me.role === 'admin' && (
    <Ask
      label="New key"
      isPrimary
      title="A new key"
      yes="Create"
      initial={{ role: 'developer' }}
      fields={({ role }) => [...OWNER, ...limitFields(role)]}
      act={create}
    />
  );
  return (
    <Page title="Keys" aside={add}>
      <div class="stack">
        {made && (
          <Card
            title={`The new key of ${made.developer_uid}`}
            aside={<button onClick={() => setMade(undefined)}>Hide it</button>}
          >
            <p role="status">Copy it now. It is shown this once, and only its hash is kept.</p>
            <Code label="The new key">{made.api_key}</Code>
          </Card>
        )}
        <Loaded live={live}>
          {(keys) => (
            <div class="card">
              <Table
                label="Keys"
                rows={keys}
                empty="There is only the operator's own key. Make one for each person or program."
                keyOf={({ key_id }) => key_id}
                columns={[
                  [
                    'Key',
                    (key) => (
                      <Noted note={`${key.role} · ${key.key_id}`}>
                        {key.developer_uid}{' '}
                        {(key.revoked_at ?? hasExpired(key)) && (
                          <Badge status={key.revoked_at ? 'revoked' : 'expired'} />
                        )}
                      </Noted>
                    ),
                    'name',
                  ],
                  ['Limits', (key) => limitsText(key) || 'None', 'name'],
                  ['Made', (key) => <Done at={key.created_at} />, 'wide'],
                  ['Actions', actions, 'buttons'],
                ]}
              />
            </div>
          )}
        </Loaded>
      </div>
    </Page>
  );
}
