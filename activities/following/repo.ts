import { HubSource, type Commit, type HubRef } from '../../adapters/source/hub.js';
import { whyUnfinished } from '../../application/checkpoint/unfinished.js';
import {
  isContinuedBy,
  isModelFile,
  sight,
  whyUnsettled,
  type CommitSighting,
} from '../../domain/following/sightings.js';
import type { Look } from './look.js';

/** As in the `Training in progress, step 500` of transformers' Trainer. */
const PROGRESS = /\b(step|epoch) (\d{1,12})\b/i;

/** Reads each new commit once, and submits those that leave another whole model at the top of the repo. */
export async function lookInRepo(ref: HubRef, look: Look): Promise<void> {
  const { seen } = look.follow;
  const now = Date.now();
  for (const { id, title } of await withRepo(ref, look, undefined, (source) => newCommits(source, look))) {
    const marks = await withRepo(ref, look, id, (source) => source.hashes(isModelFile));
    const { newest } = seen;
    const next = sight(newest, marks, now);
    if (next !== newest) {
      if (newest && !isContinuedBy(newest, next)) await submitIfWhole(ref, newest, look);
      // Sighted again, since `newest` may have been submitted by now.
      seen.newest = { ...sight(newest, marks, now), commit: id, title };
    }
    seen.head = id;
  }

  const { newest } = seen;
  if (!newest || newest.isSubmitted) return;
  const unsettled = whyUnsettled(newest, now, look.interval);
  if (!unsettled) await submitIfWhole(ref, newest, look);
  const why = unsettled ?? (newest.unfinished && `is not whole: ${newest.unfinished}`);
  if (why) look.waiting.push(`${ref.repo}@${newest.commit.slice(0, 12)} ${why}`);
}

/** Oldest first. They begin with the commit that was the newest when following began. */
async function newCommits(source: HubSource, { follow }: Look): Promise<Pick<Commit, 'id' | 'title'>[]> {
  const { seen, created_at } = follow;
  const head = await source.head();
  if (head === seen.head) return [];
  const history = await source.commits();
  if (!history) return [{ id: head, title: '' }];

  const known = history.findIndex(({ id }) => id === seen.head);
  if (known >= 0) return history.slice(0, known).reverse();
  // The history may have been squashed, and an earlier commit can then no longer be read.
  if (!seen.newest?.isSubmitted) seen.newest = undefined;
  const first = history.findIndex(({ date }) => Date.parse(date) < Date.parse(created_at));
  return history.slice(0, first < 0 ? undefined : first + 1).reverse();
}

async function submitIfWhole(ref: HubRef, sighting: CommitSighting, look: Look): Promise<void> {
  const { commit, title, stamp } = sighting;
  if (sighting.isSubmitted) return;
  sighting.unfinished ??= (await withRepo(ref, look, commit, whyUnfinished)) ?? undefined;
  if (sighting.unfinished) return;
  const [, unit, count] = PROGRESS.exec(title) ?? [];
  const labels = unit && count ? { [unit.toLowerCase()]: count } : {};
  await look.submit({ model_repo: `${ref.repo}@${commit}`, labels, identity: [ref.repo, stamp] });
  sighting.isSubmitted = true;
}

async function withRepo<Result>(
  ref: HubRef,
  { options }: Look,
  revision: string | undefined,
  use: (source: HubSource) => Promise<Result>,
): Promise<Result> {
  const source = await HubSource.at(ref, options, revision === undefined ? undefined : { ref, revision });
  return use(source).finally(() => source.close());
}
