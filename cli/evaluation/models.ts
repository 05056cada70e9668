import { isAbsolute } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { ApiError, type SlipwayClient, type SubmissionInput } from '../../client/api.js';
import { submissionRequest } from '../../domain/submission/request.js';
import { Refusal } from '../../domain/support/errors.js';
import { buildRequests, type RequestFlags } from '../submission/request/build.js';
import { withCheckpoints } from '../submission/request/checkpoints.js';
import type { Context } from '../support/context.js';
import { absolutePath, kindOf } from '../support/model-path.js';

/** A submission's id or an alias, or a submission to make. */
export type Model = string | SubmissionInput;

/** They do not change what a model answers. */
const INCIDENTAL = [
  'labels',
  'skip_profile',
  'skip_scoring',
  'evaluate_only',
  'evaluate_on',
  'model_name',
  'quantization',
  'hf_token',
];

/** With `all`, a trainer's folder stands for each of its models. */
export async function modelsIn(
  context: Context,
  word: string,
  { file, all, onServer, ...flags }: RequestFlags & { file?: string; all: boolean; onServer?: boolean },
  connect: () => Promise<SlipwayClient>,
): Promise<Model[]> {
  const kind = kindOf(absolutePath(word, context.host.cwd));
  if (!/[/:~]/.test(word) && (kind === 'missing' || (await isKnown(await connect(), word)))) return [word];
  const request = await buildRequests(context.host, file === undefined ? [] : [file], { ...flags, model: word });
  if (Array.isArray(request)) throw new Refusal(`${file} holds a batch, and compare takes one set of settings.`);
  const isRun = all && isAbsolute(request.model_repo) && kind === 'folder';
  const chosen = await withCheckpoints(context, request, { all: isRun, onServer }, connect);
  if (!Array.isArray(chosen)) return [chosen];
  // A model that stands alone is at no step of a run.
  return chosen.length === 1 && chosen[0]!.request.labels?.step === 'final'
    ? [request]
    : chosen.map((each) => each.request);
}

/** The id of an open submission that is this very model, weights and settings alike, or else the request as it is. */
export async function reused(client: SlipwayClient, models: Model[]): Promise<Model[]> {
  if (models.every((model) => typeof model === 'string')) return models;
  const { developer_uid } = await client.caller();
  const open = (await client.list({ status: ['pending', 'deployed', 'inactive'] })).filter(
    (each) => each.developer_uid === developer_uid,
  );
  // A request that an earlier release took may not parse, and is then like no other.
  const essence = (request: object): unknown =>
    submissionRequest.safeParse(
      Object.fromEntries(Object.entries(request).filter(([key]) => !INCIDENTAL.includes(key))),
    ).data ?? Symbol();
  const find = async (model: Model): Promise<Model> => {
    if (typeof model === 'string') return model;
    const alike = open.filter(
      ({ request, labels }) => !labels.trial_for && isDeepStrictEqual(essence(request), essence(model)),
    );
    // The folder may have been trained again since.
    const now = alike.length > 0 && (await client.dryRun(model));
    const isSame = ({ artifact_uri, request, revision }: (typeof open)[number]): boolean =>
      now !== false &&
      (model.quantization === 'auto'
        ? request.quantization === 'auto' && revision === now.revision
        : artifact_uri === now.artifact_uri);
    return alike.find(isSame)?.submission_id ?? model;
  };
  return Promise.all(models.map(find));
}

/** An alias or an id goes before a folder of the same name, which `./` names. */
async function isKnown(client: SlipwayClient, name: string): Promise<boolean> {
  if ((await client.listAliases()).some((alias) => alias.name === name)) return true;
  return client.get(name).then(Boolean, (error: unknown) => {
    if (error instanceof ApiError && error.status === 404) return false;
    throw error;
  });
}
