// What the stack keeps in the home. `slipway status` loads this, so it imports next to nothing.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { overwrite } from '../adapters/system/overwrite.js';
import { isAlive, type ProcessIdentity } from '../adapters/system/processes.js';
import { codeOf } from '../domain/support/errors.js';

export const ROLES = ['temporal', 'worker', 'server'] as const;
export type Role = (typeof ROLES)[number];

/** The relay runs only beside an enclosed Temporal. */
export type Supervised = Role | 'relay';

/** The supervisor restarts the roles, and the keeper, a shell loop, restarts the supervisor. */
export type ProcessName = Supervised | 'supervisor' | 'keeper';

export interface Ports {
  server: number;
  temporal: number;
  temporal_ui: number;
}

/** Hashes of what the worker and server were started with. */
export interface Fingerprint {
  settings: string;
  code: string;
  environment: string;
}

/** How Temporal gets a network namespace of its own. */
export interface Enclosure {
  unshare: string;
  nsenter: string;
  /** Within a user namespace, which takes no privilege. */
  asUser: boolean;
}

/** What should be running. It exists from `up` until `down`. */
export interface StackPlan {
  url: string;
  ports: Ports;
  /** The file given with `--config`. */
  config?: string;
  temporalProgram: string;
  enclosure?: Enclosure;
  /** Why there is no enclosure. An older version's plan has neither. */
  exposed?: string;
  /** Engines outlive an upgrade, and would stay on the old one. */
  llamaCppVersion: string;
  /** The folder of the built code. */
  dist: string;
  fingerprint: Fingerprint;
}

export interface ProcessRecord extends ProcessIdentity {
  ready?: boolean;
  /** How many starts in a row, before this one, ended without becoming ready. */
  failures?: number;
}

export function supervisedOf(plan: StackPlan | undefined): Supervised[] {
  return plan?.enclosure ? ['temporal', 'relay', 'worker', 'server'] : [...ROLES];
}

export function statePath(home: string, name = ''): string {
  return join(home, 'stack', name);
}

export function readPlan(home: string): StackPlan | undefined {
  return readState(home, 'plan');
}

export function readProcess(home: string, name: ProcessName): ProcessRecord | undefined {
  return readState(home, name);
}

export function runningProcess(home: string, name: ProcessName): ProcessRecord | undefined {
  const record = readProcess(home, name);
  return record && isAlive(record) ? record : undefined;
}

export function isAnyRunning(home: string): boolean {
  return (['server', 'worker', 'temporal', 'supervisor', 'keeper'] as const).some((name) => runningProcess(home, name));
}

/** Undefined for a file that is missing, or that a power cut left empty. */
export function readState<T>(home: string, name: string): T | undefined {
  try {
    return JSON.parse(readFileSync(statePath(home, `${name}.json`), 'utf8')) as T;
  } catch (error) {
    // Running out of memory or descriptors must not pass for "nothing is running".
    if (error instanceof SyntaxError || /^ENO(ENT|TDIR)$/.test(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

export function writeState(
  home: string,
  name: ProcessName | 'plan' | 'ports' | 'settings',
  value: ProcessRecord | StackPlan | Ports | Pick<StackPlan, 'config'>,
): void {
  overwrite(statePath(home, `${name}.json`), `${JSON.stringify(value, null, 2)}\n`);
}
