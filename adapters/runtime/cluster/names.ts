import { createHash } from 'node:crypto';
import type { KubernetesObject } from '@kubernetes/client-node';
import type { WorkloadRef } from '../../../domain/workload/spec.js';

export const LABELS = {
  installation: 'slipway/installation',
  /** Stands for one workload under one lease. */
  workload: 'slipway/workload',
  name: 'slipway/name',
  /** `model` or `job`, for network policies. */
  role: 'slipway/role',
} as const;

/** A label's value cannot hold these. */
export const ANNOTATIONS = { name: 'slipway/name', lease: 'slipway/lease', owner: 'slipway/owner' } as const;

export const LABEL_LIMIT = 63;
const HASH_LENGTH = 5;

export function workloadKey(installation: string, { name, lease }: WorkloadRef): string {
  return hashOf([installation, name, lease].join(' ')).slice(0, 16);
}

/** The Lease object that owns the rest of a workload. */
export function anchorName(workload: string): string {
  return `slipway-${workload}`;
}

/** The Secret with the key to an installation's models. The chart's roles name it too. */
export function modelKeyName(installation: string): string {
  return `${installation}-model-key`;
}

/** Undefined for an object that only has Slipway's labels, such as a person's copy with another lease. */
export function refOf(installation: string, object: KubernetesObject): (WorkloadRef & { owner: string }) | undefined {
  const said = object.metadata?.annotations ?? {};
  const name = said[ANNOTATIONS.name];
  const lease = said[ANNOTATIONS.lease];
  const owner = said[ANNOTATIONS.owner];
  if (!name || !lease || !owner) return undefined;
  return workloadOf(object) === workloadKey(installation, { name, lease }) ? { name, lease, owner } : undefined;
}

export function workloadOf({ metadata }: KubernetesObject): string | undefined {
  return metadata?.labels?.[LABELS.workload];
}

/** A name that is too long keeps its start, and ends in a hash of the whole. */
export function fitted(name: string, limit: number): string {
  if (name.length <= limit) return name;
  return `${name.slice(0, limit - HASH_LENGTH - 1).replace(/-+$/, '')}-${hashOf(name).slice(0, HASH_LENGTH)}`;
}

function hashOf(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}
