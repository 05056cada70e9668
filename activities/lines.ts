import type { NewEvent } from '../domain/events.js';

export function info(source: string, key: string, message: string): NewEvent {
  return { type: 'log', level: 'info', source, key: `${source}:${key}`, message };
}

export function warning(source: string, key: string, message: string): NewEvent {
  return { type: 'log', level: 'warn', source, key: `${source}:${key}`, message };
}
