import type { JSX } from 'preact';
import type { Follow } from '../../client/api.js';
import { useMe } from '../access/session.js';
import { api } from '../api.js';
import { Ask } from '../forms/question.js';
import { useLive } from '../live.js';
import { Badge, Card, Noted, Table } from '../parts/basics.js';
import { Model } from '../parts/links.js';
import { counted } from '../text.js';

/** Shows only while there is one. */
export function Follows(): JSX.Element | null {
  const me = useMe();
  const { data: follows = [] } = useLive(null, () => api.listFollows());
  if (follows.length === 0) return null;
  const unfollow = ({ follow_id, source, developer_uid }: Follow): JSX.Element | false =>
    (me.role === 'admin' || me.developer_uid === developer_uid) && (
      <Ask
        label="Unfollow"
        title={`Stop following ${source}?`}
        says="What it has submitted stays."
        act={() => api.unfollow(follow_id)}
      />
    );
  return (
    <Card title="Followed sources">
      <Table
        label="Followed sources"
        rows={follows}
        keyOf={(each) => each.follow_id}
        columns={[
          [
            'Source',
            (each) => (
              <Noted note={each.last_error ?? each.waiting.join('. ')}>
                {each.source} <Badge status={each.status} />
              </Noted>
            ),
            'name',
          ],
          [
            'Submitted',
            ({ submitted, last_checkpoint: last }) => (
              <Noted
                note={
                  last && (
                    <>
                      The last is <Model id={last.submission_id} />
                    </>
                  )
                }
              >
                {counted(submitted, 'checkpoint')}
              </Noted>
            ),
            'name',
          ],
          ['For', (each) => each.developer_uid, 'wide'],
          ['Actions', unfollow, 'buttons'],
        ]}
      />
    </Card>
  );
}
