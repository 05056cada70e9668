import { NO_LIMITS, type KeyLimits } from '../../../domain/access/keys.js';

/** For a row of `keys`. */
export function withLimits<Row extends { limits: string | null }>({
  limits,
  ...key
}: Row): Omit<Row, 'limits'> & KeyLimits {
  return { ...key, ...NO_LIMITS, ...(JSON.parse(limits ?? '{}') as Partial<KeyLimits>) };
}
