import { serveTasks } from '../system/threads.js';
import { Ledger } from './ledger.js';

const ledger = new Ledger();

serveTasks(([method, ...args]: [keyof Ledger, ...unknown[]]) =>
  (ledger[method] as (...args: unknown[]) => unknown)(...args),
);
