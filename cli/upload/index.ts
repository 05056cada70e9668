import { Option } from 'commander';
import type { SlipwayClient, SubmissionChanges } from '../../client/api.js';
import type { Context } from '../support/context.js';
import type { Purpose } from './step.js';

export interface UploadOption {
  onServer?: boolean;
}

export function onServerOption(): Option {
  return new Option('--on-server', "with SLIPWAY_URL: a path is one on the server's disk");
}

/**
 * Runs `use` once the requests name only what the server can read: with SLIPWAY_URL, their local paths are changed to
 * uploads. A dry run leaves no upload behind.
 */
export async function withUploads<Result>(
  context: Context,
  client: SlipwayClient,
  requests: SubmissionChanges[],
  { onServer, ...purpose }: UploadOption & Purpose,
  use: () => Promise<Result>,
): Promise<Result> {
  // An uploaded base may have been only what the earlier adapter named, so another model does not inherit it.
  if (String(purpose.earlier?.base_model).startsWith('upload:')) {
    for (const changes of requests) if (changes.model_repo) changes.base_model ??= null;
  }
  const hasPath = requests.some(({ model_repo, base_model }) => model_repo?.[0] === '/' || base_model?.[0] === '/');
  if (onServer || !hasPath || !context.host.env.SLIPWAY_URL?.trim()) return use();
  const { sendFolders } = await import('./step.js');
  const discard = await sendFolders(context, client, requests, purpose);
  return purpose.dryRun ? use().finally(discard) : use();
}
