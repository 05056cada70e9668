import { clusterRuntime } from '../cluster/index.js';
import type { Runtime, RuntimeContext } from '../runtime.js';

/** A model is an InferenceService. */
export default function create({ settings, machine, revocations }: RuntimeContext): Runtime {
  return clusterRuntime('kserve', settings.kubernetes, machine.env, revocations);
}
