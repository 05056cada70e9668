import type { KubernetesObject } from '@kubernetes/client-node';
import type { Observation } from '../runtime.js';
import type { Mirror } from './mirror.js';
import type { PlacedService } from './pods.js';

/** The objects that a model is made of, which is all that the two cluster runtimes differ in. */
export interface ServiceForm {
  /** Of the kinds that `render` gives, in its order. The first has the replicas. */
  readonly mirrors: Mirror<KubernetesObject>[];
  /** Pure. */
  render(spec: PlacedService): KubernetesObject[];
  /** Adds the labels of one lease wherever they must be. */
  labelled(object: KubernetesObject, labels: Record<string, string>): KubernetesObject;
  /** A merge patch for the first object. */
  scaled(replicas: number): object;
  /** For a workload whose objects are all there. */
  observe(workload: string): Promise<Observation>;
  /** Where it answers, if its Service has no address of its own. */
  addressOf(workload: string): Promise<string | undefined>;
}
