import type { Records } from '../../adapters/records/index.js';
import { hashOf } from '../../adapters/records/access/keys.js';
import type { RouteTable } from '../../adapters/records/inference/routes.js';
import type { KeyHolder } from '../../domain/access/keys.js';
import type { Target } from '../../domain/inference/alias.js';
import type { StoredRollout } from '../../domain/rollout/stored.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import type { ServedModel } from '../served.js';
import { Lane } from './lane.js';

/** One deployment of one submission. */
export interface Route extends Pick<Submission, 'id' | 'number' | 'phase' | 'developer_uid' | 'created_at' | 'gate'> {
  served: ServedModel;
  lane: Lane;
  isDraining: boolean;
  /** A repair has been asked for, and it has not answered since. */
  isDown?: boolean;
}

/** An alias whose traffic goes to several models. */
export interface Split {
  targets: Target[];
  rollout?: StoredRollout;
}

/** The models that are awake, the aliases and the keys, as the records last had them. No request waits for the database. */
export class Directory {
  version = -1;
  routes = new Map<string, Route>();
  /** Of a split, the model with the largest share, or the incumbent. */
  aliases = new Map<string, string>();
  splits = new Map<string, Split>();
  private keys = new Map<string, KeyHolder>();
  private reading: Promise<unknown> = Promise.resolve();
  private next: Promise<void> | undefined;

  constructor(private readonly records: Pick<Records, 'routes' | 'submissions'>) {}

  /** By a submission's id or an alias. */
  routeOf(name: string): Route | undefined {
    return this.routes.get(this.aliases.get(name) ?? name);
  }

  ownerOf(key: string): KeyHolder | undefined {
    return this.keys.get(hashOf(key));
  }

  /** Resolves once it has every change made before the call. Any number of callers share one read. */
  refresh(): Promise<void> {
    if (!this.next) {
      this.next = this.reading.then(() => {
        this.next = undefined;
        return this.read();
      });
      this.reading = this.next.catch(() => undefined);
    }
    return this.next;
  }

  private async read(): Promise<void> {
    const version = await this.records.routes.version();
    if (version === this.version) return;
    const { models, aliases, rollouts, keys } = await this.records.routes.read();
    const found: Route[] = [];
    for (const model of models) {
      const known = this.routes.get(model.id);
      found.push(
        known?.phase === model.phase && known.served.service.lease === model.lease ? known : await this.load(model),
      );
    }

    // With no pause from here on, so that a request sees all of a change or none.
    for (const [index, route] of found.entries()) {
      const { fenced, sleep, replicas } = models[index]!;
      route.isDraining = fenced === 1 || sleep !== null;
      route.lane.resize(replicas * route.served.slots);
    }
    this.routes = new Map(found.map((route) => [route.id, route]));
    this.aliases = new Map(aliases.map(({ name, submission_id }) => [name, submission_id]));
    this.splits = new Map([
      ...aliases.flatMap(({ name, split }) => (split ? [[name, { targets: split }] as const] : [])),
      ...rollouts.filter(({ weight }) => weight > 0).map((rollout) => [rollout.alias, splitOf(rollout)] as const),
    ]);
    this.keys = new Map(keys.map(({ sha256, ...caller }) => [sha256, caller]));
    this.version = version;
  }

  private async load({ id, phase, lease }: RouteTable['models'][number]): Promise<Route> {
    return routeTo({ ...(await this.records.submissions.get(id))!, phase }, lease, 0);
  }
}

function splitOf(rollout: StoredRollout): Split {
  const { candidate, incumbent, weight } = rollout;
  const targets = [
    { submission_id: candidate, weight },
    { submission_id: incumbent, weight: 100 - weight },
  ];
  return { targets, rollout };
}

export function routeTo(submission: Submission, lease: string, width: number): Route {
  const { id, number, phase, developer_uid, created_at, gate, service_name: name } = submission;
  const served = { ...saved(submission, 'inspected'), service: { name, lease } };
  return { id, number, phase, developer_uid, created_at, gate, served, lane: new Lane(width), isDraining: false };
}
