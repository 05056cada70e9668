import type { Figure } from '../figures.js';
import { largeSet } from './large-set.js';
import { speed } from './speed.js';

/** It needs the Hub. */
export async function* evaluation(): AsyncGenerator<Figure> {
  yield* speed();
  yield* await largeSet();
}
