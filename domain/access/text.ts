import { rateText } from './key-limits.js';
import { hasExpired, type KeyLimits } from './keys.js';

/** Empty for a key that has none. */
export function limitsText(key: KeyLimits): string {
  const { models, rate, expires_at, may_move } = key;
  return [
    models && `only ${models.join(', ')}`,
    rate && rateText(rate),
    expires_at && `${hasExpired(key) ? 'expired' : 'expires'} ${expires_at.slice(0, 16).replace('T', ' ')} UTC`,
    may_move.length > 0 && `may move ${may_move.join(', ')}`,
  ]
    .filter(Boolean)
    .join('; ');
}
