import { ApiError, type SlipwayClient, type SubmissionChanges, type SubmissionInput } from '../../client/api.js';
import { parseSourceRef, repoNameOf } from '../../domain/checkpoint/source.js';
import { MAX_NAME } from '../../domain/submission/request.js';
import { Refusal } from '../../domain/support/errors.js';
import { NOT_SENT } from '../../domain/upload/parts.js';
import type { Context } from '../support/context.js';
import { LocalFolders, SOURCE_KEYS, type Earlier, type FoldersOfRequest, type LocalFolder } from './local-folders.js';
import { Sender } from './sender.js';

/** Temporal still counts a worker that has just died. */
const TRY_SECONDS = 30;

export interface Purpose {
  /** Only what `inspect` reads is sent. */
  dryRun?: boolean;
  /** Of a resubmission, whose requests are only changes to this one. */
  earlier?: Earlier;
  /** With it, a request whose folder will not do is noted here, and stops no other. */
  refused?: Map<object, Refusal>;
}

/**
 * Sends the local folders that requests name, and puts the uploads in place of their paths. No weights travel until
 * all have passed the quota and the server's checks. Returns a function that removes the uploads which it made.
 */
export async function sendFolders(
  context: Context,
  client: SlipwayClient,
  requests: SubmissionChanges[],
  { dryRun, earlier, refused }: Purpose,
): Promise<() => Promise<void>> {
  const { terminal } = context;
  const local = new LocalFolders(context);
  const folders: FoldersOfRequest[] = [];
  for (const request of requests) {
    const setAside = (error: unknown): FoldersOfRequest => {
      if (!refused || !(error instanceof Refusal)) throw error;
      refused.set(request, error);
      return {};
    };
    folders.push(refused?.has(request) ? {} : await local.of(request, earlier).catch(setAside));
  }

  const senders = new Map<LocalFolder, Sender>();
  const discard = async (): Promise<void> => {
    const made = [...senders.values()].filter(({ begun }) => begun.is_new);
    // What stays expires by itself.
    for (const { begun } of made) await client.removeUpload(begun.upload_id).catch(() => undefined);
  };
  try {
    const toTry = new Set<SubmissionChanges>();
    for (const [index, request] of requests.entries()) {
      for (const key of SOURCE_KEYS) {
        const folder = folders[index]![key];
        if (!folder) continue;
        if (!senders.has(folder)) {
          const sender = await Sender.begin(terminal, client, folder.path, folder.checkpoint);
          senders.set(folder, sender);
          if (sender.lacksWeights && !dryRun && !earlier) toTry.add(request);
        }
        request[key] = senders.get(folder)!.begun.source;
        if (key === 'model_repo' && !earlier?.repo_name) keepName(request, folder.path);
      }
    }
    for (const sender of senders.values()) terminal.note(sender.plan(dryRun ? 'It would send' : 'Sending'));
    for (const sender of senders.values()) await sender.sendHeads();
    for (const request of toTry) await tryOut(client, request as SubmissionInput);
  } catch (error) {
    if (error instanceof ApiError && error.status < 500) await discard();
    throw error;
  }
  if (!dryRun) for (const sender of senders.values()) await sender.sendAll();
  return discard;
}

/** A folder may be named after those above it, which the server does not see. */
function keepName(request: SubmissionChanges, path: string): void {
  const [own, given] = [path, request.model_repo!].map((model) => repoNameOf(parseSourceRef(model)));
  if (own !== given) request.repo_name ??= own!.slice(0, MAX_NAME);
}

/** Rejects if the submission would fail at `inspect`. Submitting needs no worker, so without one it asks less. */
async function tryOut(client: SlipwayClient, request: SubmissionInput): Promise<void> {
  await client.check(request);
  if (!(await client.serviceStatus()).temporal.workers) return;
  await client.dryRun(request, AbortSignal.timeout(TRY_SECONDS * 1000)).catch((error: unknown) => {
    if (error instanceof ApiError && error.code === 'refused' && !error.message.includes(NOT_SENT)) throw error;
  });
}
