const relative = new Intl.RelativeTimeFormat('en', { style: 'short' });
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

export function figure(value: number | null | undefined, digits = 2): string {
  return typeof value === 'number' ? value.toFixed(digits) : '–';
}

export function percent(share: number | null | undefined): string {
  return typeof share === 'number' ? `${(100 * share).toFixed(1)}%` : '–';
}

export function span(seconds: number): string {
  return seconds < 90 ? `${seconds.toFixed(seconds < 10 ? 2 : 0)} s` : `${Math.round(seconds / 60)} min`;
}

export function titled(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll('_', ' ');
}

export function pageOf(id: string): string {
  return `/submissions/${encodeURIComponent(id)}`;
}

/** A value of a record, on one line. Quotes show where a text has spaces or line breaks at stake. */
export function plain(value: unknown): string {
  if (value === null || value === undefined) return '–';
  if (typeof value === 'number') return String(Number.isInteger(value) ? value : Number(value.toPrecision(5)));
  return typeof value === 'string' && value !== '' && !/\n|^\s|\s$/.test(value) ? value : JSON.stringify(value);
}

/** Nested keys, with dots between. */
export function flattened(value: object, prefix = ''): [string, unknown][] {
  return Object.entries(value).flatMap(([key, each]: [string, unknown]): [string, unknown][] =>
    each && typeof each === 'object' && !Array.isArray(each)
      ? flattened(each, `${prefix}${key}.`)
      : [[prefix + key, each]],
  );
}
