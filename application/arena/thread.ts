import { serveTasks } from '../../adapters/system/threads.js';
import { BattleHistory } from './history.js';

const history = new BattleHistory();

serveTasks(([method, ...args]: [keyof BattleHistory, ...unknown[]]) =>
  (history[method] as (...args: unknown[]) => unknown)(...args),
);
