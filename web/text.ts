import { UnreachableError } from '../client/api.js';
import { messageOf } from '../domain/support/errors.js';

const relative = new Intl.RelativeTimeFormat('en', { style: 'short' });
const dated = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'medium' });
const UNITS = [
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
] as const;

export function ago(time: string): string {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [unit, size] = UNITS.find(([, each]) => seconds >= each) ?? [];
  return unit ? relative.format(-Math.floor(seconds / size), unit) : 'just now';
}

/** In the browser's time zone. */
export function when(time: string): string {
  return dated.format(new Date(time));
}

export function figure(value: number | null | undefined, digits = 2): string {
  return typeof value === 'number' ? value.toFixed(digits) : '–';
}

export function ratingRange(interval: { low: number; high: number } | null): string {
  return interval ? `${figure(interval.low, 0)} to ${figure(interval.high, 0)}` : '';
}

export function percent(share: number | null | undefined): string {
  return typeof share === 'number' ? `${(100 * share).toFixed(1)}%` : '–';
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

export function span(seconds: number): string {
  if (seconds >= 5400) return `${(seconds / 3600).toFixed(1)} h`;
  return seconds < 90 ? `${seconds.toFixed(seconds < 10 ? 2 : 0)} s` : `${Math.round(seconds / 60)} min`;
}

export function titled(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll('_', ' ');
}

export function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

export function statusWord(status: string): string {
  return status === 'torndown' ? 'torn down' : status.replaceAll('_', ' ');
}

/** To follow "It". */
export function statusPhrase(status: string): string {
  return status === 'failed' ? 'has failed' : `is ${statusWord(status)}`;
}

export function problemText(error: unknown): string {
  if (error instanceof UnreachableError) return 'No answer came from the server.';
  return messageOf(error).replace(/\bis (failed|torndown)\b/g, (_, status: string) => statusPhrase(status));
}
