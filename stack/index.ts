export { down } from './down.js';
export { ensureUp, up, type StackInfo, type StackOptions } from './up.js';
