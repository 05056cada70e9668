import { Refusal } from '../support/errors.js';
import { labelOf, type SourceRef } from '../checkpoint/source.js';

/** Whole path segments only: `/data/runs` allows `/data/runs/a` and not `/data/runs-private`. */
export function isUnder(location: string, prefixes: readonly string[]): boolean {
  if (location.split('/').includes('..')) return false;
  return prefixes.some((prefix) => `${location}/`.startsWith(`${prefix.replace(/\/+$/, '')}/`));
}

/** The worker reads folders and buckets with its own rights, so others than admins are held to `prefixes`. */
export function refuseUnlessAllowed(source: SourceRef, prefixes: readonly string[]): void {
  if (source.type !== 'hub' && !isUnder(labelOf(source), prefixes)) throw notAllowed(labelOf(source), prefixes);
}

export function notAllowed(what: string, prefixes: readonly string[]): Refusal {
  const allowed = prefixes.length > 0 ? `Use one under ${prefixes.join(' or ')}` : 'Submit a Hub repo';
  return new Refusal(
    `${what} is not a source that this key may submit. ${allowed}, or ask the operator to add it to allowed_sources.`,
  );
}
