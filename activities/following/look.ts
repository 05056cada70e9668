import { log } from '../../adapters/log.js';
import type { ActiveFollow } from '../../adapters/records/following/follows.js';
import { digestOf } from '../../adapters/source/reading.js';
import type { SourceOptions } from '../../adapters/source/source.js';
import { admit } from '../../application/submission/admit.js';
import { startRun } from '../../application/submission/start.js';
import { hasExpired } from '../../domain/access/keys.js';
import { parseSourceRef } from '../../domain/checkpoint/source.js';
import { AlreadyDeleted } from '../../domain/submission/deletion.js';
import { messageOf, Outage, Refusal, TooManyPending } from '../../domain/support/errors.js';
import { hubAccessWith } from '../checkpoint/hub-access.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';
import { lookInFolder } from './folder.js';
import { lookInRepo } from './repo.js';

export interface Checkpoint {
  model_repo: string;
  labels: Record<string, string>;
  /** Its place and its content. A developer's follows submit each identity once. */
  identity: [place: string, content: string];
}

/** One look at a source. It changes `follow.seen` and adds to `waiting` as it goes. */
export interface Look {
  follow: ActiveFollow;
  options: SourceOptions;
  attempt: Attempt;
  interval: number;
  waiting: string[];
  submit: (checkpoint: Checkpoint) => Promise<void>;
}

const WAITS_KEPT = 10;

/** Looks at a follow's source for `seconds`, or until it is no longer followed. */
export async function lookForCheckpoints(
  services: Services,
  { follow_id, seconds }: { follow_id: string; seconds: number },
  attempt: Attempt,
): Promise<void> {
  const { follows } = services.records;
  do {
    const follow = await follows.active(follow_id);
    if (!follow) return;
    const waiting: string[] = [];
    const error = await look(services, follow, waiting, attempt).catch((fault: unknown) => fault);
    attempt.signal.throwIfAborted();
    await follows.saveLook(follow, waiting.slice(-WAITS_KEPT), error === undefined ? null : messageOf(error));
    // These are the user's to see, and the next look tries again.
    const isExpected = [Refusal, Outage, TooManyPending].some((kind) => error instanceof kind);
    if (error instanceof Error && !isExpected) throw error;
    const asked = error instanceof Outage ? error.retryAfterSeconds : undefined;
    await attempt.sleep(Math.min(Math.max(services.settings.following.interval, asked ?? 0), seconds) * 1000);
  } while (attempt.seconds() < seconds);
}

async function look(services: Services, follow: ActiveFollow, waiting: string[], attempt: Attempt): Promise<void> {
  const key = follow.key_id === null ? undefined : await services.records.keys.get(follow.key_id);
  if (key && hasExpired(key))
    throw new Refusal(`Its key, ${key.key_id}, has expired. Extend that, or follow it again with another.`);
  // Before anything is read, since the operator may have withdrawn the source.
  const { gate } = await admit(services, follow.request, follow);
  const token = services.openToken(hubAccessWith(follow.sealed_token, gate));
  const options = { ...services.sources, token, allowed: gate.allowed_sources, signal: attempt.signal };
  const { interval } = services.settings.following;
  const submit = (checkpoint: Checkpoint): Promise<void> => submitOnce(services, follow, checkpoint);
  const each = { follow, options, attempt, interval, waiting, submit };
  const ref = parseSourceRef(follow.request.model_repo);
  if (ref.type === 'hub') await lookInRepo(ref, each);
  else if (ref.type !== 'upload') await lookInFolder(ref, each);
}

async function submitOnce(services: Services, follow: ActiveFollow, checkpoint: Checkpoint): Promise<void> {
  const { follow_id, developer_uid } = follow;
  const { model_repo, labels, identity } = checkpoint;
  const request = { ...follow.request, model_repo, labels: { ...follow.request.labels, ...labels } };
  const fresh = {
    ...(await admit(services, request, follow)),
    developer_uid,
    follow_id,
    sealed_token: follow.sealed_token ?? undefined,
    // Without the follow's id, so that it holds after an unfollow too.
    idempotency_key: `follow:${digestOf(identity)}`,
  };
  const made = await services.records.submissions
    .create(fresh, services.settings.max_pending)
    .catch((error: unknown) => {
      if (!(error instanceof AlreadyDeleted)) throw error;
    });
  if (!made?.created) return;
  const { submission } = made;
  log.info({ submission_id: submission.id }, `${follow_id} submitted ${model_repo} as ${submission.id}`);
  await startRun(services, submission);
}
