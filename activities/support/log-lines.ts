import { createHash } from 'node:crypto';
import type { NewEvent } from '../../domain/submission/events.js';

export function info(source: string, key: string, message: string): NewEvent {
  return { type: 'log', level: 'info', source, key: `${source}:${key}`, message };
}

export function warning(source: string, key: string, message: string): NewEvent {
  return { type: 'log', level: 'warn', source, key: `${source}:${key}`, message };
}

/** For the key of a line that is to be logged once, however often it is said. */
export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
