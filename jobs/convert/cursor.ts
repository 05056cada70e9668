export { Cursor } from '../../adapters/source/cursor.js';
