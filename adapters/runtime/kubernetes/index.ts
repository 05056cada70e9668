import { clusterRuntime } from '../cluster/index.js';
import type { Runtime, RuntimeContext } from '../runtime.js';

/** A model is a Deployment and a Service. */
export default function create({ settings, machine, revocations }: RuntimeContext): Runtime {
  return clusterRuntime('kubernetes', settings.kubernetes, machine.env, revocations);
}
