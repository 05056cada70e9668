import type { Figure } from '../figures.js';
import { crowd } from './crowd.js';
import { waking } from './waking.js';

/** It needs the Hub, and Linux for /proc. */
export async function* sleeping(): AsyncGenerator<Figure> {
  yield* waking();
  yield* crowd();
}
