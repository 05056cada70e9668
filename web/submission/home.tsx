import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Link } from 'wouter-preact';
import type { Overview, OverviewItem } from '../../client/api.js';
import { SHOWN } from '../../domain/submission/overview.js';
import { api } from '../api.js';
import { Follows } from '../following/follows.js';
import { useLive } from '../live.js';
import { Card, Code, Empty, Loaded, Page } from '../parts/basics.js';
import { NoWorker } from '../parts/waiting.js';
import { aliasPage, comparisonPage, pageOf, rolloutPage } from '../paths.js';
import { Submissions } from './list.js';

const PAGES: Partial<Record<OverviewItem['kind'], (id: string) => string>> = {
  submission: pageOf,
  alias: aliasPage,
  rollout: rolloutPage,
  comparison: comparisonPage,
};

export function Home(): JSX.Element {
  const [limit, setLimit] = useState(SHOWN.atFirst);
  const live = useLive(limit, () => api.overview(limit));
  const onMore = limit < SHOWN.most ? () => setLimit(SHOWN.most) : undefined;
  const submit = (
    <Link class="button primary" href="/submit">
      Submit a model
    </Link>
  );
  return (
    <Page title="Overview" aside={submit}>
      <div class="stack">
        <NoWorker />
        <Loaded live={live}>
          {({ is_empty, awake, asleep, serving, running, attention }) =>
            is_empty ? (
              <Beginning />
            ) : (
              <div class="columns three">
                <Part title="Needs attention" part={attention} onMore={onMore} empty="Nothing." />
                <Part title="Running" part={running} onMore={onMore} empty="Nothing is running." />
                <Part
                  title="Serving"
                  part={serving}
                  onMore={onMore}
                  empty="No model is deployed."
                  aside={`${awake} awake, ${asleep} asleep`}
                />
              </div>
            )
          }
        </Loaded>
        <Follows />
        {!live.data?.is_empty && <Submissions />}
      </div>
    </Page>
  );
}

function Part({
  title,
  part,
  empty,
  aside,
  onMore,
}: {
  title: string;
  part: Overview['serving'];
  empty: string;
  aside?: string;
  onMore?: () => void;
}): JSX.Element {
  return (
    <Card title={title} aside={<span class="muted">{aside}</span>}>
      {part.items.length === 0 ? (
        <Empty>{empty}</Empty>
      ) : (
        <ul class="items">
          {part.items.map(({ kind, id, name, note }) => (
            <li key={`${kind} ${id}`}>
              {PAGES[kind] ? <Link href={PAGES[kind](id)}>{name}</Link> : <strong>{name}</strong>}{' '}
              {kind === 'alias' && <span class="badge">alias</span>}
              <small>{[kind === 'submission' && name !== id && id, note].filter(Boolean).join(' · ')}</small>
            </li>
          ))}
        </ul>
      )}
      {part.more > 0 && (
        <p class="muted">
          And {part.more.toLocaleString('en')} more. {onMore && <button onClick={onMore}>Show more</button>}
        </p>
      )}
    </Card>
  );
}

function Beginning(): JSX.Element {
  return (
    <Card title="Nothing has been submitted yet">
      <ol>
        <li>
          <Link href="/submit">Submit your first model</Link>: a repo on the Hub, a folder, an adapter or a bucket.
          Slipway converts it, checks it and serves it.
        </li>
        <li>
          <Link href="/evaluations">Add your own examples</Link>, and compare models on them.
        </li>
        <li>
          <Link href="/aliases">Give the best an alias</Link> for your users to call, and roll the next one out to it.
        </li>
      </ol>
      <p>Or begin in a terminal, with a small model:</p>
      <Code label="A first command">slipway submit HuggingFaceTB/SmolLM2-135M-Instruct</Code>
    </Card>
  );
}
