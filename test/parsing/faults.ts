import type { InvalidInput } from '../../domain/support/errors.js';

/** What `read` is refused for, by key. */
export function faultsOf(read: () => unknown) {
  try {
    read();
  } catch (error) {
    return Object.fromEntries((error as InvalidInput).faults.map(({ key, message }) => [key, message]));
  }
  throw new Error('It was accepted');
}
