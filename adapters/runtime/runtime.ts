import type { Manifest, WorkloadRef, WorkloadSpec } from '../../domain/workload/spec.js';
import type { Engines, Machine } from '../engine/engine.js';
import type { Settings } from '../settings/load.js';

/** Something that is not the usual course of starting. */
export interface Obstacle {
  /** Such as "a node: 0/3 nodes are available". */
  waits_for: string;
  /** Waiting will not help. */
  hopeless: boolean;
}

/** `incarnation` changes whenever the program is started again. */
export type Observation =
  | { state: 'absent' }
  /** The cluster has it, and is not running it yet. */
  | { state: 'waiting'; obstacle?: Obstacle }
  | {
      state: 'running';
      incarnation: string;
      /** Of a service in a cluster: how many replicas answer, and what holds up the others. */
      ready?: number;
      obstacle?: Obstacle;
    }
  | {
      state: 'exited';
      incarnation: string;
      /** It failed by itself, as against ending well or being killed from outside. */
      crashed: boolean;
      /** Such as "exited with code 1". */
      how: string;
    };

export interface LogLine {
  /** Unique and stable within the workload. Pass it as `after` to read on. */
  id: string;
  incarnation: string;
  text: string;
}

/** A way to a service, with its own transport and credentials. Resolve it on each use: a restart moves it. */
export interface Endpoint {
  /** Where a job in the same cluster reaches it. */
  readonly url?: string;
  fetch(path: string, init: { method: 'GET' | 'POST'; json?: unknown; signal?: AbortSignal }): Promise<Answer>;
}

export interface Answer {
  status: number;
  /** Leaving it before its end closes the connection. */
  body: AsyncIterable<Uint8Array>;
}

/** One start of a program on this machine. */
export interface LocalProcess {
  incarnation: string;
  /** Grows by about one for each second of work. */
  effort(): number;
  isStopped(): boolean;
  /** Returns once it is gone. Its lease stays, so it can be started again. */
  kill(): Promise<void>;
}

/** The lease was revoked, so the workload can never run again. */
export class Revoked extends Error {
  override readonly name = 'Revoked';
}

/** Runs jobs and services so that they outlive the worker. It knows no engine by name, and every call is safe to repeat. */
export interface Runtime {
  /** Pure. */
  render(spec: WorkloadSpec): Manifest;
  /** Starts the workload unless it is running. Of several callers at once, one starts it. Throws `Revoked`. */
  ensure(ref: WorkloadRef, manifest: Manifest): Promise<void>;
  observe(ref: WorkloadRef): Promise<Observation>;
  /** Lines after a line's id, in a batch of bounded size; or the last few of the newest incarnation. */
  logs(ref: WorkloadRef, from: { after?: string } | { last: number }): Promise<LogLine[]>;
  /** Keeps services' logs within their limit. A cluster does that itself. */
  trimLogs?(): Promise<void>;
  /** The workload's process, if it is running. In a cluster it is the kubelet that ends a hung one. */
  process?(ref: WorkloadRef): LocalProcess | undefined;
  /** Gives a service the manifest's replicas, and returns once it has no more than those. A local one has only one. */
  scale?(ref: WorkloadRef, manifest: Manifest): Promise<void>;
  /** Revokes the lease, and returns once the workload is seen to be gone. */
  remove(ref: WorkloadRef): Promise<void>;
  /** This installation's workloads, and no other's; with `name`, only those that have it. */
  list(name?: string): Promise<(WorkloadRef & { owner: string })[]>;
  endpoint(ref: WorkloadRef): Promise<Endpoint | undefined>;
}

/** Remembers the leases that were revoked. A cluster must be left with no object, so it cannot do that itself. */
export interface Revocations {
  revoke(ref: WorkloadRef): Promise<void>;
  isRevoked(ref: WorkloadRef): Promise<boolean>;
}

export interface RuntimeContext {
  settings: Settings;
  /** The worker's own. */
  machine: Machine;
  /** For a runtime that launches them on that machine. */
  engines: Engines;
  revocations: Revocations;
}

/** The default export of adapters/runtime/NAME/index.ts. */
export type RuntimeFactory = (context: RuntimeContext) => Runtime;
