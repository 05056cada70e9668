import type { Adapters } from '../../adapters/index.js';
import type { Settings } from '../../adapters/settings/load.js';
import { Standings } from '../../application/arena/standings.js';
import type { Temporal } from '../../client/temporal/index.js';

/** All that an activity may use. None reads the environment. */
export interface Services extends Adapters {
  settings: Settings;
  temporal: Temporal;
  standings: Standings;
}

export function createServices(adapters: Adapters, settings: Settings, temporal: Temporal): Services {
  return { ...adapters, settings, temporal, standings: new Standings(adapters.records, settings.arena) };
}
