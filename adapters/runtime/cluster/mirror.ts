import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject } from '@kubernetes/client-node';
import { ApiError, type Api, type Kind, type Query } from './api.js';

const RETRY_MS = 1000;
const GONE = 410;

/**
 * One kind of object as the API server has it, kept by a list and a watch from the first use on. So waiting for a
 * thousand pods costs the API server no more than waiting for one.
 */
export class Mirror<Item extends KubernetesObject> {
  private groups = new Map<string, Map<string, Item>>();
  private firstTry: Promise<void> | undefined;
  private hasListed = false;
  /** Set while the copy may be out of date. */
  private fault: Error | undefined;

  constructor(
    private readonly api: Api,
    readonly kind: Kind,
    private readonly query: Query,
    private readonly groupOf: (item: Item) => string | undefined,
  ) {}

  /** Throws while the API server cannot be followed. */
  async of(group: string): Promise<Item[]> {
    const items = await this.lastKnown(group);
    if (this.fault) throw this.fault;
    return items;
  }

  async lastKnown(group: string): Promise<Item[]> {
    await (this.firstTry ??= new Promise((tried, fail) => void this.follow(tried).catch(fail)));
    if (!this.hasListed && this.fault) throw this.fault;
    return [...(this.groups.get(group)?.values() ?? [])];
  }

  async all(): Promise<Item[]> {
    await this.of('');
    return [...this.groups.values()].flatMap((group) => [...group.values()]);
  }

  private async follow(tried: () => void): Promise<never> {
    for (;;) {
      try {
        const { items, metadata } = await this.api.list<Item>(this.kind, this.query);
        this.groups = new Map();
        for (const item of items) this.apply('ADDED', item);
        this.hasListed = true;
        this.fault = undefined;
        tried();
        await this.watch(metadata.resourceVersion);
      } catch (error) {
        // After a long quiet the server has forgotten the version, which only calls for a new list.
        if (!(error instanceof ApiError && error.status === GONE)) this.fault = error as Error;
        tried();
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
  }

  private async watch(resourceVersion: string): Promise<never> {
    for (;;) {
      for await (const { type, object } of this.api.watch<Item>(this.kind, { ...this.query, resourceVersion })) {
        resourceVersion = object.metadata?.resourceVersion ?? resourceVersion;
        if (type !== 'BOOKMARK') this.apply(type, object);
      }
    }
  }

  private apply(type: string, item: Item): void {
    const key = this.groupOf(item);
    const uid = item.metadata?.uid;
    if (key === undefined || uid === undefined) return;
    const group = this.groups.get(key) ?? new Map<string, Item>();
    // Half of an object's bytes.
    delete item.metadata!.managedFields;
    if (type === 'DELETED') group.delete(uid);
    else group.set(uid, item);
    if (group.size > 0) this.groups.set(key, group);
    else this.groups.delete(key);
  }
}
