import { serveTasks } from '../../adapters/system/threads.js';
import { Ledger } from './history.js';

const ledger = new Ledger();

serveTasks(([method, ...args]: [keyof Ledger, ...unknown[]]) =>
  (ledger[method] as (...args: unknown[]) => unknown)(...args),
);
