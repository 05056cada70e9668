import { setTimeout as sleep } from 'node:timers/promises';
import type { SubmissionEvent } from '../../domain/submission/events.js';
import { Outage } from '../../domain/support/errors.js';
import { isStillThere, type Process } from './processes.js';
import { ENGINES, type Site } from './site.js';

const SAMPLE_MS = 150;

/** Follows the log and the real processes throughout a run, for what would be gone by its end. */
export class Watch {
  readonly violations = new Set<string>();
  readonly tally = { deployed: 0, profiled: 0, scored: 0, 'torn down': 0, 'compared again': 0, 'rolled out': 0 };
  /** Stages finished and statuses changed. */
  steps = 0;
  samples = 0;
  mostEngines = 0;
  processes: Process[] = [];
  private readonly events = new Map<string, SubmissionEvent[]>();
  private cursor = 0;

  constructor(private readonly site: Site) {}

  /** The processes are counted on their own too, since reading the log waits while the database is down. */
  async run(stop: AbortSignal) {
    const counting = setInterval(() => this.countEngines(), 2 * SAMPLE_MS);
    try {
      while (!stop.aborted) {
        await this.sample().catch((error: unknown) => {
          if (!(error instanceof Outage)) throw error;
        });
        await sleep(SAMPLE_MS);
      }
    } finally {
      clearInterval(counting);
    }
  }

  async sample() {
    await this.readLog();
    // Those that are there now were so after the log was read.
    this.countEngines();
    for (const { program, submission: id } of this.processes) {
      if (!program || !id || ['pending', 'deployed'].includes(this.statusOf(id))) continue;
      // Unless it was redeployed since the log was read.
      const change = this.eventsOf(id).findLast(({ type }) => type === 'status')!;
      const later = await this.site.records.events.after(id, change.cursor, 1000);
      if (later.some(({ type }) => type === 'status')) continue;
      this.violations.add(`${id} was ${this.statusOf(id)} while its ${program} process ran`);
    }
    const pause = await this.site.records.pause.get();
    if (pause) this.violations.add(`Slipway paused itself: ${JSON.stringify(pause)}`);
  }

  eventsOf(id: string) {
    return this.events.get(id) ?? [];
  }

  /** Every submission's log, as far as it was read. */
  lines() {
    return [...this.events].flatMap(([id, events]) => events.map(({ time, message }) => `${id} ${time} ${message}`));
  }

  statusOf(id: string) {
    return this.eventsOf(id).findLast((event) => event.type === 'status')?.status ?? 'pending';
  }

  stagesUnderWay(id: string) {
    const stages = this.eventsOf(id).filter((event) => event.type === 'stage');
    const newest = new Map(stages.map(({ stage, outcome }) => [stage, outcome]));
    return [...newest].filter(([, outcome]) => outcome === null).map(([stage]) => stage);
  }

  private countEngines() {
    // A scan takes time. Those still there after it were all there at once.
    this.processes = this.site.processes().filter(isStillThere);
    this.samples++;
    const engines = this.processes.filter(({ program }) => program === 'engine').map(({ workload }) => workload);
    this.mostEngines = Math.max(this.mostEngines, engines.length);
    const names = engines.sort().join(', ');
    if (engines.length > ENGINES) this.violations.add(`More engines ran than capacity.engines allows: ${names}`);
    // In a cluster a service may have replicas.
    if (!this.site.cluster && new Set(engines).size < engines.length)
      this.violations.add(`One service had two engines: ${names}`);
  }

  private async readLog() {
    const { events } = this.site.records;
    for (const [id, cursor] of await events.latestAfter(this.cursor)) {
      const known = this.eventsOf(id);
      const fresh = await events.after(id, known.at(-1)?.cursor ?? 0, 100_000);
      this.events.set(id, [...known, ...fresh]);
      this.cursor = Math.max(this.cursor, cursor);
      for (const event of fresh) this.count(event);
    }
  }

  private count(event: SubmissionEvent) {
    if (event.type === 'status' && event.status !== 'pending') {
      this.steps++;
      if (event.status === 'deployed') this.tally.deployed++;
      if (event.status === 'torndown') this.tally['torn down']++;
    }
    if (event.type === 'stage' && (event.outcome === 'done' || event.outcome === 'cached')) {
      this.steps++;
      if (event.stage === 'profile') this.tally.profiled++;
      if (event.stage === 'safety') this.tally.scored++;
    }
  }
}
