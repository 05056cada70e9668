import { randomUUID } from 'node:crypto';
import { localWorkloads } from '../../../adapters/runtime/local/index.js';
import { rolloutSettings } from '../../../domain/rollout/settings.js';
import type { ReconcilerPlan } from '../../../domain/reconciler/plan.js';
import { TASK_QUEUE } from '../../../domain/support/temporal-names.js';
import { csvOf, times } from '../../arena/support.js';
import { ticketsOf } from '../../evaluation/support.js';
import { standingOf } from './evidence.js';
import type { Run } from './run.js';
import type { Site } from './site.js';

export interface Story {
  /** The worker dies in each activity that these call. */
  workflows: string[];
  /** Leaves out the points that add nothing to another story's. */
  only?: RegExp;
  /** Deals the points at which the worker dies twice among so many runs, which then share deaths. */
  shares?: number;
  /** Returns what must be the same with and without crashes. The effects of the submission `id` must be too. */
  tell: (site: Site, run: Run) => Promise<{ id?: string } & Record<string, unknown>>;
}

export const STORIES = {
  life: { workflows: ['submission', 'conversion', 'profile', 'safety'], shares: 2, tell: life },
  refused: { workflows: ['submission'], tell: refused },
  cancelled: { workflows: ['submission'], tell: cancelled },
  terminated: {
    workflows: ['submission', 'capacity', 'reconciler', 'reconcilerDryRun', 'webhook'],
    only: /^(?!submission)/,
    tell: terminated,
  },
  plan: { workflows: ['dryRun'], tell: plan },
  battles: { workflows: ['battleRun'], tell: battles },
  promotion: { workflows: ['arenaReview'], tell: promotion },
  following: { workflows: ['follow'], tell: following },
  comparing: { workflows: ['comparison', 'evaluation'], tell: comparing },
  napping: { workflows: ['submission'], only: /fallAsleep|wake/, tell: napping },
  rolling: { workflows: ['rollout'], tell: rolling },
} satisfies Record<string, Story>;

/** The story that shows that the matrix can fail: its `answerSignal` is not idempotent, for want of a steady key. */
export const PLANTED: Story = {
  workflows: ['submission'],
  only: /answerSignal/,
  tell: (site, run) => {
    run.tamper = ({ activity, input }) => (activity === 'answerSignal' ? { ...input, key: randomUUID() } : undefined);
    return cancelled(site, run);
  },
};

async function life(site: Site, run: Run) {
  const { rig } = site;
  const id = await rig.submit(await site.newModel(run.name));
  const logs = (pattern: RegExp) => site.until(`${id} logs ${pattern}`, async () => (await rig.lines(id, pattern))[0]);
  await rig.api.measured(id);
  const deployed = await standingOf(site, id);
  const { replies } = await rig.api.replies(id);

  // A child that is terminated leaves its end to its parent.
  const scoring = run.holdAt('safety/planScoring');
  await Promise.all([scoring, rig.api.signalAndWait(id, 'score')]);
  await rig.temporal.workflow.getHandle(`${id}-safety`).terminate();
  await logs(/ended early in Temporal/);

  await rig.temporal.workflow.getHandle(id).signal('resync');
  await rig.temporal.workflow.getHandle(id).signal('scale', 1);
  await logs(/1 replica already/);

  process.kill(rig.engines(id)[0]!.pid, 'SIGKILL');
  const [service] = await rig.records.holds.find({ kind: 'service', holder: id });
  const runtime = localWorkloads(rig.home);
  await site.until('the engine is seen dead', async () => (await runtime.observe(service!)).state === 'exited');
  await rig.temporal.workflow.getHandle(id).signal('repair');
  // A signal would cancel a repair that has yet to report.
  await site.until('the repair is over', () => run.hasPassed('submission/repair'));
  const repaired = await standingOf(site, id);

  await rig.api.signalAndWait(id, 'deactivate');
  const inactive = await standingOf(site, id);
  await rig.api.signalAndWait(id, 'redeploy');
  await rig.api.measured(id);
  const redeployed = await standingOf(site, id);
  await rig.api.signalAndWait(id, 'teardown');
  const closing = await rig.closing(id);
  return {
    id,
    deployed,
    replies: replies.map(({ reply, outcome }) => [reply, outcome]),
    repaired,
    inactive,
    redeployed,
    closing,
  };
}

async function refused({ rig }: Site, run: Run) {
  const id = await rig.submit({ model_repo: `acme/${run.name}` });
  return { id, closing: await rig.closing(id) };
}

async function cancelled(site: Site, run: Run) {
  const { rig } = site;
  const inspecting = run.holdAt('submission/inspect');
  const id = await rig.submit({ model_repo: `acme/${run.name}` });
  await inspecting;
  // The server would refuse this one itself.
  await rig.temporal.workflow.getHandle(id).signal('deactivate');
  await rig.api.signalAndWait(id, 'cancel');
  return { id, closing: await rig.closing(id) };
}

/** Its engine, slot and artifact are left to the reconciler. */
async function terminated(site: Site, run: Run) {
  const { rig } = site;
  const reclaimed = async () =>
    (await rig.records.monitoring.reclaimed()).find(({ kind }) => kind === 'submission')?.count ?? 0;
  const before = await reclaimed();
  const verifying = run.holdAt('submission/verify');
  const id = await rig.submit(await site.newModel(run.name));
  await verifying;
  await rig.temporal.workflow.getHandle(id).terminate();
  const query = `WorkflowId = '${id}' AND ExecutionStatus = 'Terminated'`;
  await site.until("Temporal's index has caught up", async () => (await rig.temporal.workflow.count(query)).count);
  const { would_do } = (await site.execute('reconcilerDryRun')) as ReconcilerPlan;
  const planned = would_do.filter((action) => action.includes(id));
  await site.execute('reconciler');
  const reconciled = await standingOf(site, id);
  await site.told(id);
  return { id, planned, reconciled, reclaimed: (await reclaimed()) - before };
}

async function plan(site: Site, run: Run) {
  const { submission_id, plan, sample_input } = await site.rig.api.dryRun(await site.newModel(run.name));
  return { submission_id, plan, sample_input, recorded: await site.rig.records.submissions.get(submission_id) };
}

async function battles({ rig, arena }: Site) {
  const rated = async () => (await rig.api.leaderboard({ judge: 'model' })).battles;
  const before = await rated();
  const models = [arena.champion, arena.challenger];
  const { run_id } = await rig.api.startBattleRun({ judge: arena.judge, models, battles: 4 });
  const closing = await rig.closing(run_id);
  const { status, judged, skipped } = await rig.api.battleRun(run_id);
  const { used_by } = await rig.api.get(arena.judge);
  return { closing, status, judged, skipped, rated: (await rated()) - before, used_by };
}

async function promotion(site: Site, run: Run) {
  const { rig, arena } = site;
  const { number } = await rig.api.setAlias('champion', arena.champion);
  // A file is imported once, so each run's differs.
  await rig.api.importBattles(csvOf([...times(40, arena.challenger, arena.champion), ...times(1, 'other', run.name)]));
  await site.execute('arenaReview');
  const moves = (await rig.api.aliasHistory('champion')).filter((move) => move.number > number);
  return { moves: moves.map(({ submission_id, actor }) => [submission_id === arena.challenger, actor]) };
}

/** Only the second look, which submits, has the run's name and so its deaths. */
async function following(site: Site, run: Run) {
  const { rig } = site;
  const { model_repo } = await site.newModel(run.name);
  // It fails at `inspect`, since the rest of a submission's life is another story.
  const { follow_id } = await rig.api.followSource({ model_repo, reward_score: { label: 'none' } });
  for (const look of ['first', run.name, 'third']) {
    const workflowId = `${look}-look-of-${follow_id}`;
    await rig.temporal.workflow.execute('follow', { workflowId, taskQueue: TASK_QUEUE, args: [{ follow_id }] });
  }
  const { submitted, last_checkpoint, last_error } = await rig.api.unfollow(follow_id);
  const id = last_checkpoint!.submission_id;
  await rig.closing(id);
  return { id, submitted, last_error, records: (await rig.api.list({ model_repo })).length };
}

/** Every engine here says hello. */
async function comparing(site: Site, run: Run) {
  const { rig } = site;
  await rig.api.addExamples(run.name, ticketsOf({ hello: 3, bug: 1 }));
  const models = [await rig.submit({ ...(await site.newModel(run.name)), skip_profile: true, skip_scoring: true })];
  await site.until('it is deployed', async () => (await rig.api.get(models[0]!)).status === 'deployed');
  // The server would give it an id without the run's name.
  const comparison_id = `compare-${run.name}`;
  const { set_id, developer_uid, created_at } = (await rig.records.exampleSets.find({ name: run.name }))!;
  const plan = { set_id, scorer: { type: 'exact' }, temperature: 0 } as const;
  const begun = { status: 'running', has_begun: false, baseline: null, result: null, reason: null } as const;
  await rig.records.comparisons.create({
    comparison_id,
    developer_uid,
    created_at,
    plan,
    models,
    manages: [],
    borrowed: {},
    ...begun,
  });
  await rig.temporal.workflow.start('comparison', {
    workflowId: comparison_id,
    taskQueue: TASK_QUEUE,
    args: [{ comparison_id }],
  });
  const closing = await rig.closing(comparison_id);
  await rig.closing(`${models[0]}-evaluation`);
  const { status, rows } = await rig.api.comparison(comparison_id);
  return {
    closing,
    status,
    scores: rows.map(({ score, examples, failed }) => ({ score, examples, failed })),
    asked: rig.engineSaw(models[0]!, 'request').length,
  };
}

async function napping(site: Site, run: Run) {
  const { rig } = site;
  const id = await rig.submit({ ...(await site.newModel(run.name)), skip_profile: true, skip_scoring: true });
  await site.until('it is deployed', async () => (await rig.api.get(id)).status === 'deployed');
  await rig.api.signalAndWait(id, 'sleep');
  const asleep = await standingOf(site, id);
  await rig.api.wake(id);
  // A signal would cancel a wake that has yet to report.
  await site.until('the wake is over', () => run.hasPassed('submission/wake'));
  const awake = await standingOf(site, id);
  await rig.api.signalAndWait(id, 'teardown');
  return { id, asleep, awake, closing: await rig.closing(id) };
}

async function rolling(site: Site, run: Run) {
  const { rig, arena } = site;
  const { champion: incumbent, challenger: candidate } = arena;
  await rig.api.setAlias(run.name, incumbent);
  const plan = rolloutSettings.parse({});
  const { rollout_id } = await rig.records.rollouts.create({
    alias: run.name,
    incumbent,
    candidate,
    plan,
    actor: 'me',
    purpose: null,
  });
  // The server would give its workflow an id without the run's name.
  const handle = await rig.temporal.workflow.start('rollout', {
    workflowId: run.name,
    taskQueue: TASK_QUEUE,
    args: [{ rollout_id }],
  });
  await site.until('it has passed the gates', () => run.hasPassed('rollout/passGates'));
  await handle.signal('promote');
  const closing = await rig.closing(run.name);
  const { status, steps } = await rig.api.rollout(rollout_id);
  return {
    closing,
    status,
    steps: steps.map(({ outcome }) => outcome),
    moves: (await rig.api.aliasHistory(run.name)).length,
  };
}
