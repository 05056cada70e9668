import { apiKeyOf } from '../adapters/settings/api-key.js';
import { homeOf } from '../adapters/settings/home.js';
import { isAnyRunning, readPlan } from './state.js';

export { homeOf };

/** How to reach the home's server, which may be restarting. Undefined after `down`, and after a reboot. */
export function localConnection(env: NodeJS.ProcessEnv = process.env): { url: string; api_key: string } | undefined {
  const home = homeOf(env);
  const plan = readPlan(home);
  return plan && isAnyRunning(home) ? { url: plan.url, api_key: apiKeyOf(home) } : undefined;
}
