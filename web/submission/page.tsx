import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { Link, useLocation } from 'wouter-preact';
import type { NamedSubmissions, SubmissionEvent, SubmissionRecord } from '../../client/api.js';
import { api } from '../api.js';
import { Quality } from '../checkpoint/quality.js';
import { ModelEvaluations } from '../evaluation/of-model.js';
import { Chat } from '../inference/chat.js';
import { useLive } from '../live.js';
import { Card, Loaded, Page, Table } from '../parts/basics.js';
import { pageOf } from '../paths.js';
import { LatencyCheck, Profile } from '../profile/performance.js';
import { Safety } from '../safety/safety.js';
import { Actions } from './actions.js';
import { settingsOf } from './facts.js';
import { SubmissionTable } from './list.js';
import { Log } from './log.js';
import { Summary } from './summary.js';
import { Timeline } from './timeline.js';

/** `name` is an id, an alias, a model's name or a repo. */
export function Submission({ name }: { name: string }): JSX.Element {
  const [, navigate] = useLocation();
  const live = useLive(name, async (): Promise<NamedSubmissions & { recent: SubmissionEvent[] }> => {
    // Only an id has a log, and any other name leads on to one.
    const [named, log] = await Promise.all([api.named(name), api.log(name, { limit: 20 }).catch(() => undefined)]);
    return { ...named, recent: log?.events ?? [] };
  });
  const { matched, submissions = [], recent = [] } = live.data ?? {};
  const only = submissions.length === 1 ? submissions[0] : undefined;
  // The page then stays with this model, even if the alias moves or the name is used again.
  const elsewhere = matched !== 'id' && only?.submission_id;
  useEffect(() => void (elsewhere && navigate(pageOf(elsewhere), { replace: true })), [elsewhere]);
  const record = elsewhere ? undefined : only;
  return (
    <Page title={record?.display_name ?? name}>
      <Loaded live={live}>
        {() =>
          record ? (
            <Sections record={record} recent={recent} />
          ) : (
            <Card title={`Submissions of this ${matched}`}>
              <SubmissionTable rows={submissions} />
            </Card>
          )
        }
      </Loaded>
      {live.error && !live.data && <Link href={`/?q=${encodeURIComponent(name)}`}>Search for it</Link>}
    </Page>
  );
}

function Sections({ record, recent }: { record: SubmissionRecord; recent: SubmissionEvent[] }): JSX.Element {
  const { submission_id: id } = record;
  return (
    <div class="stack">
      <Actions record={record} />
      <Summary record={record} />
      <div class="columns">
        <Timeline record={record} recent={recent} />
        <Chat record={record} />
        <LatencyCheck record={record} />
        <Safety record={record} />
      </div>
      <ModelEvaluations record={record} />
      <Quality record={record} />
      <Profile record={record} />
      <Log id={id} />
      <Card title="Details">
        <details>
          <summary>Its settings</summary>
          <Table
            label="Settings"
            rows={settingsOf(record)}
            keyOf={([name]) => name}
            columns={[
              ['Setting', ([name]) => name, 'name'],
              ['Value', ([, value]) => value, 'name reason'],
            ]}
          />
        </details>
        <p>
          <a href={`/api/submissions/${encodeURIComponent(id)}`} download={`${id}.json`}>
            Download the whole record, with its manifest
          </a>
        </p>
      </Card>
    </div>
  );
}
