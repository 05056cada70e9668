import type { Adapters } from '../../adapters/index.js';
import type { Settings } from '../../adapters/settings/load.js';
import type { Temporal } from '../../client/temporal.js';

/** All that an activity may use. None reads the environment. */
export interface Services extends Adapters {
  settings: Settings;
  temporal: Temporal;
}
