import { z } from 'zod';
import type { Caller } from '../../domain/access/keys.js';
import { pauseText } from '../../domain/arena/text.js';
import { targetsOf, targetsText } from '../../domain/inference/targets.js';
import { standingText } from '../../domain/rollout/text.js';
import { overview, SHOWN, type Overview, type OverviewItem } from '../../domain/submission/overview.js';
import type { Submission } from '../../domain/submission/stored.js';
import type { App, Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';

const RECENT_MS = 86_400_000;
/** Of each kind of thing that has ended, only the newest are looked at. */
const NEWEST = 100;

/** A submission is read only if it is among those that are shown. */
type Entry = OverviewItem | { id: string; note: (submission: Submission) => string };

export function overviewRoutes(app: App, context: Context): void {
  app.get(
    '/api/overview',
    {
      schema: {
        summary: 'What is serving, what is running and what needs attention',
        querystring: z.strictObject({
          limit: z.coerce.number().int().min(1).max(SHOWN.most).default(SHOWN.atFirst).describe('For each part'),
        }),
        response: { 200: overview, ...ERRORS },
      },
    },
    ({ caller, query }) => overviewOf(context, caller, query.limit),
  );
}

async function overviewOf({ records }: Context, { role, developer_uid }: Caller, limit: number): Promise<Overview> {
  const since = new Date(Date.now() - RECENT_MS).toISOString();
  const open = (await records.submissions.open(['pending', 'deployed'])).reverse();
  const deployed = open.filter(({ status }) => status === 'deployed');
  const asleep = deployed.filter(({ sleep }) => sleep).length;
  const aliases = await records.aliases.current();
  const rollouts = await records.rollouts.open();
  const comparisons = await records.comparisons.list(role === 'admin' ? {} : { developer_uid }, NEWEST);
  const paused = await records.pause.get();

  const rolloutItem = (each: (typeof rollouts)[number]): Entry => ({
    kind: 'rollout',
    id: each.rollout_id,
    name: `Rollout to ${each.alias}`,
    note: standingText(each),
  });
  const serving: Entry[] = [
    ...aliases.map((move): Entry => ({
      kind: 'alias',
      id: move.name,
      name: move.name,
      note: targetsText(targetsOf(move)),
    })),
    ...deployed.map(({ id, sleep }) => ({ id, note: () => (sleep ? 'Asleep until its next request' : 'Deployed') })),
  ];
  const running: Entry[] = [
    ...rollouts.filter(({ status }) => status === 'running').map(rolloutItem),
    ...comparisons
      .filter(({ status }) => status === 'running')
      .map(({ comparison_id: id, models }): Entry => ({ kind: 'comparison', id, name: id, note: models.join(', ') })),
    ...open.filter(({ status }) => status === 'pending').map(({ id }) => ({ id, note: stageOf })),
    ...(await records.measurements.underWay()).map((id) => ({ id, note: () => 'Being measured' })),
  ];
  const attention: Entry[] = [
    ...(paused ? [{ kind: 'service', id: 'pause', name: 'Slipway is paused', note: pauseText(paused) } as const] : []),
    ...deployed
      .filter(({ health }) => health === 'unhealthy')
      .map(({ id }) => ({ id, note: (each: Submission) => `Unhealthy: ${each.health_reason}` })),
    ...(await records.rollouts.list({}, NEWEST))
      .filter(({ status, ended_at }) => status === 'paused' || (status === 'rolled_back' && ended_at! > since))
      .map(rolloutItem),
    ...(await records.follows.list()).flatMap(({ follow_id: id, source: name, last_error: note }): Entry | [] =>
      note ? { kind: 'follow', id, name, note } : [],
    ),
    ...(await records.submissions.failedSince(since)).map((id) => ({
      id,
      note: (each: Submission) => `Failed: ${each.status_reason}`,
    })),
  ];

  async function partOf(entries: Entry[]): Promise<Overview['serving']> {
    const items: OverviewItem[] = [];
    for (const entry of entries.slice(0, limit)) {
      const { id } = entry;
      const found = 'kind' in entry ? undefined : await records.submissions.get(id);
      if ('kind' in entry) items.push(entry);
      else if (found)
        items.push({ kind: 'submission', id, name: found.request.model_name ?? id, note: entry.note(found) });
    }
    return { items, more: Math.max(0, entries.length - limit) };
  }
  return {
    is_empty: (await records.submissions.list({ limit: 1 })).length === 0,
    awake: deployed.length - asleep,
    asleep,
    serving: await partOf(serving),
    running: await partOf(running),
    attention: await partOf(attention),
  };
}

function stageOf({ stages }: Submission): string {
  const stage = stages.find(({ outcome }) => outcome === null);
  return stage ? `At the stage ${stage.name.replace('_', ' ')}` : 'Waiting for its next stage';
}
