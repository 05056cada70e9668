import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import type { SubmissionRecord, Target } from '../../client/api.js';
import { aliasPage, pageOf } from '../paths.js';
import { ago, when } from '../text.js';

export function Model({ id }: { id: string }): JSX.Element {
  return <Link href={pageOf(id)}>{id}</Link>;
}

export function Targets({ targets }: { targets: Target[] }): JSX.Element {
  return (
    <>
      {targets.length === 0 && 'Nowhere'}
      {targets.map(({ submission_id: id, weight }, at) => (
        <span key={id}>
          {at > 0 && ', '}
          <Model id={id} />
          {targets.length > 1 && ` (${Number(weight.toPrecision(3))}%)`}
        </span>
      ))}
    </>
  );
}

export function AliasBadges({ record }: { record: SubmissionRecord }): JSX.Element {
  return (
    <>
      {record.aliases.map((alias) => (
        <Link key={alias} class="badge" href={aliasPage(alias)}>
          {alias}
        </Link>
      ))}
    </>
  );
}

export function Done({ at, by }: { at: string; by?: string }): JSX.Element {
  return (
    <>
      <time dateTime={at} title={when(at)}>
        {ago(at)}
      </time>
      {by && <small>by {by}</small>}
    </>
  );
}

export function InTemporal({ url }: { url: string | null }): JSX.Element | null {
  return url ? (
    <a href={url} target="_blank" rel="noreferrer">
      Open in Temporal
    </a>
  ) : null;
}
