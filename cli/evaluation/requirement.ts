import { ApiError, type SlipwayClient } from '../../client/api.js';
import { requirementRequest } from '../../domain/evaluation/api.js';
import { givesShares } from '../../domain/evaluation/scorer.js';
import { marginText } from '../../domain/evaluation/text.js';
import { validate } from '../../domain/parsing/validate.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Context } from '../support/context.js';
import { oneLine } from '../support/view/text.js';
import type { EvaluationFlags } from './flags.js';

/** Sets, lifts or shows what an alias requires. */
export async function requireEvidence(
  context: Context,
  name: string,
  { nothing, margin, ...flags }: EvaluationFlags & { nothing?: boolean; margin?: string },
): Promise<void> {
  const { on } = flags;
  if (on === undefined ? (margin ?? flags.scorer) !== undefined : nothing)
    throw new Refusal('Give --on with its scorer and margin, or else --nothing.');
  const prepare =
    on === undefined ? undefined : await (await import('./request.js')).evaluationRequestOf(context, { ...flags, on });
  const client = await context.connect();
  const wanted = prepare
    ? {
        ...(await prepare(client)),
        margin: validate(requirementRequest.pick({ margin: true }), { margin }, 'The command').margin,
      }
    : null;
  const requirement = await (prepare || nothing
    ? client.setAliasRequirement(name, wanted)
    : client.aliasRequirement(name));
  context.terminal.result(requirement, () =>
    oneLine(
      requirement
        ? `${name} moves only to a model that is shown to score at most ${marginText(requirement.margin, givesShares(requirement.scorer!))} below its own, by ${requirement.scorer?.type} on ${requirement.on}.`
        : `${name} requires nothing.`,
    ),
  );
}

/** After a move that was refused for want of evidence, gets that. Any other `error` is thrown again. */
export async function withEvidence(
  context: Context,
  client: SlipwayClient,
  { name, ids, error }: { name: string; ids: string[]; error: unknown },
): Promise<void> {
  if (!(error instanceof ApiError) || error.code !== 'unproven') throw error;
  if ((await client.caller()).role !== 'admin')
    throw new Refusal(
      `${error.message} \`${context.slipway} rollout ${name} ${ids.at(-1)}\` gets the evidence that it lacks.`,
    );
  const requirement = await client.aliasRequirement(name);
  if (!requirement) throw error;
  const { followComparison } = await import('./follow.js');
  const { margin, ...request } = requirement;
  context.terminal.print(oneLine(`Comparing ${ids.join(' and ')} with ${name} on ${request.on}, as ${name} requires`));
  const last = (await client.aliasHistory(name)).reduce((a, b) => (b.number > a.number ? b : a));
  // Each alone, since a comparison of the two stops one that is worse, even by less than the margin.
  for (const model of new Set([last.submission_id ?? last.previous!, ...ids]))
    await followComparison(context, client, await client.startComparison({ ...request, models: [model] }));
}
