import { afterAll, afterEach } from 'vitest';
import { startRelay } from '../../support/relay.js';
import { startSeaweed } from '../../support/seaweed.js';

export const weed = await startSeaweed();
export const relay = await startRelay(weed.endpoint);

afterAll(() => {
  relay.close();
  return weed.close();
});
afterEach(() => {
  relay.heal();
  relay.forget();
});
