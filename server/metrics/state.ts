import { Counter, Gauge, type Registry } from 'prom-client';
import { totalOf } from '../../domain/capacity/queue.js';
import { RECLAIMED_KINDS } from '../../domain/reconciler/plan.js';
import { STATUSES } from '../../domain/submission/status.js';
import type { Context } from '../support/context.js';

/** How things stand in the records. Returns what reads them afresh. */
export function stateMetrics(registry: Registry, { records, limits }: Context): () => Promise<void> {
  const registers = [registry];
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name, help, labelNames, registers });
  const submissions = gauge('slipway_submissions', 'Submissions in each status', 'status');
  const unhealthy = gauge('slipway_models_unhealthy', 'Deployed models whose engine is being repaired');
  const asleep = gauge('slipway_models_asleep', 'Deployed models that have given up their engine');
  const rollouts = gauge(
    'slipway_rollout_weight',
    "The percentage of an alias's traffic that an open rollout's candidate gets",
    'alias',
    'submission_id',
  );
  const waiting = gauge('slipway_queue_length', 'Claims that wait for a slot or for the processor', 'kind');
  const longest = gauge('slipway_queue_longest_wait_seconds', 'How long the oldest claim has waited', 'kind');
  const held = gauge('slipway_slots_held', 'Slots and turns on the processor that are granted', 'kind');
  const used = gauge('slipway_capacity_used', 'What the granted slots hold; memory in bytes', 'resource');
  const limit = gauge('slipway_capacity_limit', 'What all slots together may hold; memory in bytes', 'resource');
  const paused = gauge('slipway_paused', '1 while `slipway pause` is in force');
  const reclaimed = new Counter({
    name: 'slipway_reclaimed_total',
    help: 'Things that the reconciler has taken back',
    labelNames: ['kind'],
    registers,
  });

  return async () => {
    const census = await records.monitoring.census();
    const claims = await records.claims.all();
    const taken = await records.monitoring.reclaimed();
    const pause = await records.pause.get();
    const open = await records.rollouts.open();
    const amounts = await limits();

    // With no pause from here on, so that a scrape sees all of one reading.
    const sum = (rows: { count: number }[]): number => rows.reduce((total, { count }) => total + count, 0);
    for (const status of STATUSES) submissions.set({ status }, sum(census.filter((row) => row.status === status)));
    unhealthy.set(sum(census.filter(({ health }) => health === 'unhealthy')));
    asleep.set(sum(census.filter(({ sleep }) => sleep !== null)));
    rollouts.reset();
    for (const { alias, candidate, weight } of open) rollouts.set({ alias, submission_id: candidate }, weight);
    paused.set(pause ? 1 : 0);

    const granted = claims.filter(({ granted_at }) => granted_at !== null);
    for (const kind of ['slot', 'processor']) {
      const queue = claims.filter((claim) => claim.kind === kind && claim.granted_at === null);
      waiting.set({ kind }, queue.length);
      longest.set({ kind }, queue[0] ? Math.max(0, Date.now() - Date.parse(queue[0].requested_at)) / 1000 : 0);
      held.set({ kind }, granted.filter((claim) => claim.kind === kind).length);
    }
    used.reset();
    for (const resource of new Set([...Object.keys(amounts), ...granted.flatMap(({ needs }) => Object.keys(needs))])) {
      used.set({ resource }, totalOf(granted, resource));
    }
    for (const [resource, amount] of Object.entries(amounts)) limit.set({ resource }, amount);

    reclaimed.reset();
    for (const kind of RECLAIMED_KINDS) reclaimed.inc({ kind }, sum(taken.filter((row) => row.kind === kind)));
  };
}
