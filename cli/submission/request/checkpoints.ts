import { isAbsolute } from 'node:path';
import type { SlipwayClient } from '../../../client/api.js';
import { MAX_BATCH, type ChosenModels } from '../../../domain/submission/chosen-models.js';
import type { SubmissionInput } from '../../../domain/submission/request.js';
import { Refusal } from '../../../domain/support/errors.js';
import type { Context } from '../../support/context.js';
import { oneLine } from '../../support/view/text.js';
import type { Planned } from './build.js';
import { batchTooLarge, isFolder } from './files.js';

/**
 * Replaces each trainer's output folder by its final model, or with `all` by each of its models, which makes a batch.
 * A folder on this machine is read here, and anything else by the server or its workers.
 * With `refused`, a request whose folder will not do is noted there, and stays as it is.
 */
export async function withCheckpoints(
  { host, terminal }: Context,
  built: SubmissionInput | Planned[],
  { all, onServer, refused }: { all: boolean; onServer?: boolean; refused?: Map<object, Refusal> },
  connect: () => Promise<SlipwayClient>,
): Promise<SubmissionInput | Planned[]> {
  const found = new Map<string, ChosenModels>();
  async function modelsIn(folder: string, isHere: boolean): Promise<ChosenModels['models']> {
    if (!found.has(folder)) {
      const chosen = isHere
        ? await (await import('../../../jobs/convert/index.js')).chooseModels(folder, all, host.env)
        : await (await connect()).checkpoints(folder);
      for (const note of chosen.notes) terminal.print(oneLine(note));
      found.set(folder, chosen);
    }
    return found.get(folder)!.models;
  }

  const batch: Planned[] = [];
  for (const { origin, request } of Array.isArray(built) ? built : [{ origin: '', request: built }]) {
    const folder = request.model_repo;
    const isHere = isAbsolute(folder) && isFolder(folder) && !(onServer && host.env.SLIPWAY_URL);
    const setAside = (error: unknown): [] => {
      if (!refused || !(error instanceof Refusal)) throw error;
      refused.set(request, error);
      batch.push({ origin: origin || folder, request });
      return [];
    };
    const models =
      isHere || all ? await modelsIn(folder, isHere).catch(setAside) : [{ model_repo: folder, labels: {} }];
    for (const { model_repo, labels: own } of models) {
      const labels = all ? { ...request.labels, ...own } : { ...own, ...request.labels };
      batch.push({
        origin: all ? [origin, model_repo].filter(Boolean).join(': ') : origin,
        request: { ...request, model_repo, ...(Object.keys(own).length > 0 && { labels }) },
      });
    }
    if (batch.length > MAX_BATCH) throw batchTooLarge();
  }
  return all || Array.isArray(built) ? batch : batch[0]!.request;
}
