import type { ModelCheck } from '../../adapters/engine/engine.js';
import { Defect } from '../../domain/checkpoint/defect.js';

/** Refuses an architecture that each of the engines refuses, with the first one's reason. */
export function refuseUnlessRunnable(architecture: string, engines: ModelCheck[]): void {
  const reasons = engines.map((engine) => engine.whyNotArchitecture(architecture));
  if (reasons[0] !== undefined && !reasons.includes(undefined)) throw new Defect(reasons[0]);
}
