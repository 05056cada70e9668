import { setTimeout as sleep } from 'node:timers/promises';
import { EngineError } from '../../adapters/engine/engine.js';
import { asRefusal } from '../../adapters/engine/http.js';
import { log } from '../../adapters/log.js';
import type { Records } from '../../adapters/records/index.js';
import type { ChatActivity } from '../../adapters/system/chat-activity.js';
import { Outage, Refusal, rootMessageOf } from '../../domain/support/errors.js';
import type { KeyHolder } from '../../domain/access/keys.js';
import type { SettingsFile } from '../../domain/settings/file.js';
import { canPreview } from '../../domain/submission/status.js';
import { saved } from '../../domain/submission/stored.js';
import { within } from '../../domain/support/time-limit.js';
import { endpointOf, RewardError, type ServedModel, type Serving } from '../served.js';
import { Catalog, listingOf, type Listing } from './catalog.js';
import { Directory, routeTo, type Route } from './directory.js';
import { GatewayError, StillAsleep } from './errors.js';
import { Meter } from './meter.js';
import { outcomeOf, type RequestOutcome } from './outcome.js';
import { Waker } from './waker.js';

export interface GatewayOptions extends Serving {
  records: Records;
  settings: SettingsFile['gateway'];
  askForRepair: (id: string) => Promise<boolean>;
  askToWake: (id: string) => Promise<boolean>;
  chats?: ChatActivity;
  previews?: ChatActivity;
}

type Call<Answer> = (served: ServedModel, signal: AbortSignal, route: Route) => Promise<Answer>;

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
const MOST_WAITING_FOR_A_WAKE = 1000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const ADVICE: Record<string, string> = { pending: 'Wait until it is deployed.', inactive: 'Redeploy it first.' };

/** Takes each request to one model: by id or alias, in its turn, and with a cause for every failure. */
export class Gateway {
  readonly directory: Directory;
  readonly meter: Meter;
  private readonly catalog: Catalog;
  private readonly waker: Waker;
  /** Hears how each request ended. `id` is undefined if its name led to no deployed model. */
  onEnd: ((id: string | undefined, outcome: RequestOutcome, seconds: number) => void) | undefined;
  private readonly askedToRepair = new Set<string>();

  constructor(private readonly options: GatewayOptions) {
    const { records, settings, askToWake } = options;
    this.directory = new Directory(records);
    this.catalog = new Catalog(records.submissions);
    this.meter = new Meter(records.usage, () => this.busy());
    const mostWaiting = Math.max(settings.max_queue, MOST_WAITING_FOR_A_WAKE);
    this.waker = new Waker({
      sleepers: records.sleepers,
      askToWake,
      beforeAsking: () => this.meter.write(),
      mostWaiting,
    });
  }

  async ownerOf(key: string): Promise<KeyHolder | undefined> {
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

  /** Every model that takes requests, awake or asleep, by id. */
  async models(): Promise<Map<string, Listing>> {
    if (await this.catchUp()) await this.catalog.refresh();
    const awake = [...this.directory.routes.values()].filter(({ isDraining }) => !isDraining).map(listingOf);
    return new Map([...awake, ...this.catalog.sleeping.values()].map((listing) => [listing.id, listing]));
  }

  /** Resolves once the model is awake, or no longer deployed. */
  async wake(id: string, left: AbortSignal, began = performance.now()): Promise<void> {
    const { request_timeout } = this.options.settings;
    const rest = Math.max(0, Math.min(began + request_timeout * 1000 - performance.now(), LONGEST_TIMER_MS));
    const late = AbortSignal.timeout(Math.ceil(rest));
    await this.waker.until(id, AbortSignal.any([left, late])).catch((error: unknown) => {
      if (left.aborted) throw leaving(left);
      if (!late.aborted) throw error;
      throw new StillAsleep(
        'timeout',
        `${id} did not wake within ${request_timeout} s (gateway.request_timeout). Its log says why.`,
      );
    });
    await this.catchUp();
  }

  /** Runs `work` on the model once its turn has come. `signal` aborts when the client has left or the time is up. */
  async ask<Answer>(name: string, left: AbortSignal, work: Call<Answer>, batch: Batch = {}): Promise<Answer> {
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
  async preview<Answer>(name: string, left: AbortSignal, work: Call<Answer>, batch: Batch = {}): Promise<Answer> {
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

  private async answer<Answer>(name: string, left: AbortSignal, work: Call<Answer>, batch: Batch): Promise<Answer> {
    // Nothing may pause between finding the routes and counting as their user, or a clean-up would not wait for it.
    let routes = this.routesFor(name);
    let hasWaited = false;
    for (const began = performance.now(); !routes; routes = this.routesFor(name)) {
      const sleeper = await this.lookUp(name);
      if (sleeper === undefined) continue;
      await this.wake(sleeper, left, began);
      hasWaited = true;
    }
    return this.run(routes, left, work, batch, hasWaited);
  }

  private async run<Answer>(
    routes: Routes,
    left: AbortSignal,
    work: Call<Answer>,
    { n, best_of }: Batch,
    hasWaited = false,
  ): Promise<Answer> {
    const { max_queue, request_timeout } = this.options.settings;
    const [route, reward] = routes;
    const { id, lane } = route;
    const slots = Math.min(route.served.slots, Math.max(n ?? 1, best_of ?? route.served.generation_params.best_of));
    // Those who waited for it to wake arrive all at once.
    if (lane.isFull(slots, hasWaited ? Infinity : max_queue)) {
      throw new GatewayError('queue_full', `${id} is busy, and its queue of ${max_queue} is full. Try again shortly.`);
    }

    const stop = new AbortController();
    const abort = (): void => stop.abort();
    const timer = setTimeout(abort, Math.min(request_timeout * 1000, LONGEST_TIMER_MS));
    if (left.aborted) abort();
    left.addEventListener('abort', abort);
    for (const each of routes) {
      each.lane.users++;
      this.meter.noteUse(each.id);
    }
    this.options.chats?.begin();
    const served = reward ? { ...route.served, reward: { ...reward.served, id: reward.id } } : route.served;
    try {
      const answer = await lane.run(slots, stop.signal, () => work(served, stop.signal, route));
      for (const each of routes) each.isDown = false;
      return answer;
    } catch (error) {
      const isLate = stop.signal.aborted;
      // The request's other calls of the engine may still be running.
      abort();
      if (left.aborted) throw leaving(left);
      if (!isLate) throw this.explained(error, route, error instanceof RewardError ? reward! : route);
      throw new GatewayError('timeout', `${id} did not answer within ${request_timeout} s (gateway.request_timeout).`);
    } finally {
      clearTimeout(timer);
      left.removeEventListener('abort', abort);
      for (const each of routes) {
        each.lane.users--;
        this.meter.noteUse(each.id);
      }
      this.options.chats?.end();
    }
  }

  /** Rejects unless the model's engine and its reward model's are ready now, or it is asleep. It wakes and queues for nothing. */
  async check(name: string): Promise<{ asleep: boolean }> {
    const routes = this.routesFor(name);
    if (!routes) {
      const sleeper = await this.lookUp(name);
      if (sleeper === undefined) return this.check(name);
      const { sleep, sleep_reason, health_reason } = (await this.options.records.sleepers.standingOf(sleeper)) ?? {};
      const why = health_reason ?? (sleep === 'crowded_out' && sleep_reason);
      if (why) throw new GatewayError('model_unavailable', `${sleeper} could not wake. ${why}`);
      return { asleep: true };
    }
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
    return { asleep: false };
  }

  /** Waits until no request is in flight, for no longer than `milliseconds`. */
  async finish(milliseconds: number): Promise<void> {
    const deadline = performance.now() + milliseconds;
    while (this.busy().length > 0 && performance.now() < deadline) await sleep(20);
  }

  private busy(): string[] {
    return [...this.directory.routes.values()].filter(({ lane }) => lane.users > 0).map(({ id }) => id);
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

  /** Returns the model that must wake first, or nothing if the directory was only behind. Otherwise it says why not. */
  private async lookUp(name: string): Promise<string | undefined> {
    const isCurrent = await this.catchUp();
    const { version } = this.directory;
    if (this.routesFor(name)) return undefined;
    if (!isCurrent) throw new Outage(`${name} was not serving when last seen, and the database cannot be reached.`);

    const route = this.directory.routeOf(name);
    const lacksReward = route && !route.isDraining;
    const id = (lacksReward ? route.gate.reward_model : this.directory.aliases.get(name)) ?? name;
    const { status, sleep, fenced } = (await this.options.records.sleepers.standingOf(id)) ?? {};
    if (!status) {
      throw new GatewayError('not_found', `There is no model or alias ${JSON.stringify(name)}. /v1/models lists them.`);
    }
    if (status === 'deployed' && !fenced) {
      if (sleep) return id;
      // It has just woken, or been deployed.
      if ((await this.catchUp()) && (this.routesFor(name) || this.directory.version !== version)) return undefined;
    }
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

function leaving({ reason }: AbortSignal): GatewayError {
  return reason instanceof GatewayError ? reason : new GatewayError('client_left', 'The client left');
}
