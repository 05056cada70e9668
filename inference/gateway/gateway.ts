import { setTimeout as sleep } from 'node:timers/promises';
import { EngineError } from '../../adapters/engine/engine.js';
import { asRefusal } from '../../adapters/engine/http.js';
import { log } from '../../adapters/log.js';
import type { Records } from '../../adapters/records/index.js';
import type { ChatActivity } from '../../adapters/system/chat-activity.js';
import { Outage, Refusal, rootMessageOf } from '../../domain/support/errors.js';
import type { Caller } from '../../domain/access/keys.js';
import type { SettingsFile } from '../../domain/settings/file.js';
import { canPreview } from '../../domain/submission/status.js';
import { saved } from '../../domain/submission/stored.js';
import { within } from '../../domain/support/time-limit.js';
import { endpointOf, RewardError, type ServedModel, type Serving } from '../served.js';
import { Directory, routeTo, type Route } from './directory.js';
import { GatewayError } from './errors.js';
import { outcomeOf, type RequestOutcome } from './outcome.js';

export interface GatewayOptions extends Serving {
  records: Records;
  settings: SettingsFile['gateway'];
  /** Seconds. */
  rewardTtl: number;
  askForRepair: (id: string) => Promise<boolean>;
  chats?: ChatActivity;
  previews?: ChatActivity;
}

export type Work<Answer> = (served: ServedModel, signal: AbortSignal, id: string) => Promise<Answer>;

/** How many replies a request asks for, where it says. */
export interface Batch {
  n?: number | null;
  best_of?: number | null;
}

/** A model's, and its reward model's. */
type Routes = [Route] | [Route, Route];

/** How long a request for something unknown waits for the database. */
const LOOKUP_MS = 2000;
const HEALTH_TIMEOUT_MS = 5000;
const ASK_AGAIN_MS = 5 * 60_000;
const REPAIR_REQUEST_GAP_MS = 2000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const ADVICE: Record<string, string> = { pending: 'Wait until it is deployed.', inactive: 'Redeploy it first.' };

/** Takes each request to its model: by id or alias, in its turn, and with a cause for every failure. */
export class Gateway {
  readonly directory: Directory;
  /** Hears how each request ended. `id` is undefined if its name led to no deployed model. */
  onEnd: ((id: string | undefined, outcome: RequestOutcome, seconds: number) => void) | undefined;
  private readonly askedToRepair = new Set<string>();

  constructor(private readonly options: GatewayOptions) {
    this.directory = new Directory(options.records);
  }

  async ownerOf(key: string): Promise<Caller | undefined> {
    // It may have been made a moment ago, through another server.
    if (key && !this.directory.ownerOf(key)) await this.catchUp();
    return this.directory.ownerOf(key);
  }

  /** Returns false if the database did not answer in time. */
  async catchUp(): Promise<boolean> {
    const refreshed = this.directory.refresh().then(
      () => true,
      () => false,
    );
    return (await within(LOOKUP_MS, refreshed)) ?? false;
  }

  /** Runs `work` on the model once its turn has come. `signal` aborts when the client has left or the time is up. */
  async ask<Answer>(name: string, left: AbortSignal, work: Work<Answer>, batch: Batch = {}): Promise<Answer> {
    const began = performance.now();
    // Now, since an alias may move before the reply ends.
    const first = this.directory.routeOf(name);
    const idOf = (): string | undefined => (first ?? this.directory.routeOf(name))?.id;
    let outcome: RequestOutcome = 'ok';
    try {
      return await this.answer(name, left, work, batch);
    } catch (error) {
      outcome = outcomeOf(error);
      if (error instanceof GatewayError) error.submissionId = idOf();
      throw error;
    } finally {
      this.onEnd?.(idOf(), outcome, (performance.now() - began) / 1000);
    }
  }

  /** As `ask`, but a pending model answers too, once it has been verified. Its latency check waits meanwhile. */
  async preview<Answer>(name: string, left: AbortSignal, work: Work<Answer>, batch: Batch = {}): Promise<Answer> {
    const { records, runtime, previews } = this.options;
    const submission = await records.submissions.get(name);
    if (!previews || !submission || !canPreview(submission)) return this.ask(name, left, work, batch);
    const [service] = await records.holds.find({ kind: 'service', name: submission.service_name });
    const routes = service && this.withReward(routeTo(submission, service.lease, saved(submission, 'inspected').slots));
    if (!routes) return this.ask(name, left, work, batch);
    // Only the check brings a dead engine back, so it must not wait for someone who waits for that.
    if (!(await runtime.endpoint(service))) return this.run(routes, left, work, batch);
    previews.begin();
    return this.run(routes, left, work, batch).finally(() => previews.end());
  }

  private async answer<Answer>(name: string, left: AbortSignal, work: Work<Answer>, batch: Batch): Promise<Answer> {
    // Nothing may pause between finding the routes and counting as their user, or a clean-up would not wait for it.
    let routes = this.routesFor(name);
    while (!routes) routes = await this.lookUp(name).then(() => this.routesFor(name));
    return this.run(routes, left, work, batch);
  }

  private async run<Answer>(
    routes: Routes,
    left: AbortSignal,
    work: Work<Answer>,
    { n, best_of }: Batch,
  ): Promise<Answer> {
    const { max_queue, request_timeout } = this.options.settings;
    const [route, reward] = routes;
    const { id, lane } = route;
    const slots = Math.min(route.served.slots, Math.max(n ?? 1, best_of ?? route.served.generation_params.best_of));
    if (lane.isFull(slots, max_queue)) {
      throw new GatewayError('queue_full', `${id} is busy, and its queue of ${max_queue} is full. Try again shortly.`);
    }

    const stop = new AbortController();
    const abort = (): void => stop.abort();
    const timer = setTimeout(abort, Math.min(request_timeout * 1000, LONGEST_TIMER_MS));
    if (left.aborted) abort();
    left.addEventListener('abort', abort);
    for (const each of routes) this.begin(each);
    this.options.chats?.begin();
    const served = reward ? { ...route.served, reward: { ...reward.served, id: reward.id } } : route.served;
    try {
      const answer = await lane.run(slots, stop.signal, () => work(served, stop.signal, id));
      for (const each of routes) each.isDown = false;
      return answer;
    } catch (error) {
      const isLate = stop.signal.aborted;
      // The request's other calls of the engine may still be running.
      abort();
      if (left.aborted) throw new GatewayError('client_left', 'The client left');
      if (!isLate) throw this.explained(error, route, error instanceof RewardError ? reward! : route);
      throw new GatewayError('timeout', `${id} did not answer within ${request_timeout} s (gateway.request_timeout).`);
    } finally {
      clearTimeout(timer);
      left.removeEventListener('abort', abort);
      for (const each of routes) each.lane.users--;
      this.options.chats?.end();
    }
  }

  /** Resolves to the model's route if its engine, and its reward model's, are ready now. It does not queue. */
  async check(name: string): Promise<Route> {
    const routes = this.routesFor(name);
    if (!routes) return this.lookUp(name).then(() => this.check(name));
    for (const each of routes) {
      try {
        const endpoint = await endpointOf(this.options, each.served);
        const signal = AbortSignal.timeout(HEALTH_TIMEOUT_MS);
        const isLoaded = await this.options.engines[each.served.engine].isLoaded(endpoint, signal).catch(() => false);
        if (!isLoaded) throw new EngineError('the engine is not ready', true);
      } catch (error) {
        const isRewards = each !== routes[0] && error instanceof EngineError;
        throw this.explained(isRewards ? new RewardError(each.id, error) : error, routes[0], each);
      }
    }
    return routes[0];
  }

  /** Waits until no request is in flight, for no longer than `milliseconds`. */
  async finish(milliseconds: number): Promise<void> {
    const isBusy = (): boolean => [...this.directory.routes.values()].some(({ lane }) => lane.users > 0);
    for (const deadline = performance.now() + milliseconds; isBusy() && performance.now() < deadline;) await sleep(20);
  }

  /** If both take requests. */
  private routesFor(name: string): Routes | undefined {
    const route = this.directory.routeOf(name);
    return route && !route.isDraining ? this.withReward(route) : undefined;
  }

  private withReward(route: Route): Routes | undefined {
    if (route.gate.reward_model === undefined) return [route];
    const reward = this.directory.routes.get(route.gate.reward_model);
    return reward && !reward.isDraining ? [route, reward] : undefined;
  }

  /** Returns if the directory was only behind, and otherwise says why the model takes no requests. */
  private async lookUp(name: string): Promise<void> {
    const isCurrent = await this.catchUp();
    if (this.routesFor(name)) return;
    if (!isCurrent) throw new Outage(`${name} was not serving when last seen, and the database cannot be reached.`);

    const route = this.directory.routeOf(name);
    const lacksReward = route && !route.isDraining;
    const id = (lacksReward ? route.gate.reward_model : this.directory.aliases.get(name)) ?? name;
    const status = (await this.options.records.submissions.get(id))?.status;
    if (!status) {
      throw new GatewayError('not_found', `There is no model or alias ${JSON.stringify(name)}. /v1/models lists them.`);
    }
    if (status === 'deployed' && (await this.catchUp()) && this.routesFor(name)) return;
    const what = lacksReward
      ? `The reward model of ${route.id}, ${id},`
      : id === name
        ? id
        : `${name} leads to ${id}, which`;
    const state = status === 'deployed' ? 'being taken down' : status;
    throw new GatewayError(
      'not_deployed',
      `${what} is ${state}. ${ADVICE[status] ?? 'Only a deployed model answers.'}`,
    );
  }

  /** A busy model costs one write in each hundredth of its time to live, and no request waits for that. */
  private begin(route: Route): void {
    route.lane.users++;
    // An unused reward model expires too.
    const ttl = Math.min(
      route.gate.deployed_ttl ?? Infinity,
      route.served.model.scoring ? this.options.rewardTtl : Infinity,
    );
    if (Date.now() - route.touched < ttl * 10) return;
    route.touched = Date.now();
    this.options.records.submissions.touch(route.id).catch(() => undefined);
  }

  private explained(thrown: unknown, { id }: Route, atFault: Route): unknown {
    const error = asRefusal(thrown);
    if (error instanceof Refusal) error.message = `${id}: ${error.message}`;
    if (!(error instanceof EngineError)) return error;
    if (!error.unavailable) return new GatewayError('engine_error', `${id}: ${error.message}`);
    if (atFault.isDraining) {
      return new GatewayError('not_deployed', `${atFault.id} was taken down before it had answered.`);
    }
    // At once, and not at the reconciler's next pass, but without flooding the workflow's history.
    if (!atFault.isDown && !this.askedToRepair.has(atFault.id)) {
      atFault.isDown = true;
      this.askedToRepair.add(atFault.id);
      setTimeout(() => this.askedToRepair.delete(atFault.id), REPAIR_REQUEST_GAP_MS).unref();
      // The request for a repair may be lost.
      setTimeout(() => (atFault.isDown = false), ASK_AGAIN_MS).unref();
      this.options.askForRepair(atFault.id).then(
        (wasSent) => (atFault.isDown &&= wasSent),
        (error: unknown) =>
          log.warn({ submission_id: atFault.id }, `Cannot ask for a repair of ${atFault.id}: ${rootMessageOf(error)}`),
      );
    }
    return new GatewayError(
      'model_unavailable',
      `${id} cannot answer now: ${error.message}. A repair has been asked for.`,
    );
  }
}
