import { z } from 'zod';
import { aliasName } from '../inference/alias.js';
import { choice, line } from '../parsing/fields.js';
import { expiry, rate } from './key-limits.js';

/** An admin may do anything. A developer submits only allowed sources, and controls only their own submissions. `inference` only asks models. */
export const ROLES = ['admin', 'developer', 'inference'] as const;

export const NO_LIMITS: KeyLimits = { models: null, rate: null, expires_at: null, may_move: [] };

/** Whoever has `SLIPWAY_ADMIN_KEY`, or else the key in the home. */
export const OPERATOR: KeyHolder = { developer_uid: 'admin', role: 'admin', key_id: null, ...NO_LIMITS };

/** The operator, and Slipway's own actors and owners; the last is a run of battles. */
const OWN_NAMES = /^(admin|slipway|temporal|reconciler|thearena|battles[0-9a-f]{8})$/;

/** A key with such a name would own what they own, or pass for them in a log. Only an admin may share the operator's. */
export function hasReservedName({ developer_uid, role }: Caller): boolean {
  if (developer_uid === OPERATOR.developer_uid && role === OPERATOR.role) return false;
  return OWN_NAMES.test(developer_uid.toLowerCase().replace(/[^a-z0-9]/g, ''));
}

/** What is left out stays as it is, and null lifts a limit. */
export const keyChange = z.strictObject({
  models: z.array(line(64)).min(1).max(1000).nullish().describe('The only ids and aliases that it may ask'),
  rate: rate.nullish().describe('Such as 60/min. It counts requests to models, on each server'),
  expires_at: expiry.nullish().describe('A time, a date (to its end, in UTC), or a span from now such as 30d'),
  may_move: z.array(aliasName).max(100).optional().describe("The aliases that a developer's key may move"),
});
export type KeyChange = z.input<typeof keyChange>;

export const keyRequest = keyChange
  .extend({
    developer_uid: z
      .string()
      .regex(/^\w[\w.@-]{0,63}$/, { error: 'must be up to 64 letters, digits and . @ _ -', abort: true }),
    role: choice(ROLES).optional().describe('Default: developer, or with `models` inference'),
  })
  .transform(({ role, ...key }) => ({ ...key, role: role ?? (key.models ? 'inference' : 'developer') }))
  .refine((key) => !hasReservedName(key), {
    path: ['developer_uid'],
    error: "is a name that Slipway uses itself. Give the person's or the team's",
  });
export type KeyRequest = z.input<typeof keyRequest>;

const keyLimits = z.object({
  models: z.array(z.string()).nullable(),
  rate: z.object({ requests: z.int(), seconds: z.int() }).nullable(),
  expires_at: z.iso.datetime().nullable(),
  may_move: z.array(z.string()),
});
export type KeyLimits = z.output<typeof keyLimits>;

export const apiKey = keyLimits.extend({
  key_id: z.string(),
  developer_uid: z.string(),
  role: z.enum(ROLES),
  created_at: z.iso.datetime(),
  revoked_at: z.iso.datetime().nullable(),
});
export type ApiKey = z.output<typeof apiKey>;

export const newApiKey = apiKey.extend({ api_key: z.string().describe('Shown this once; only its hash is kept') });
export type NewApiKey = z.output<typeof newApiKey>;

export type Caller = Pick<ApiKey, 'developer_uid' | 'role'>;

export const keyHolder = apiKey
  .omit({ created_at: true, revoked_at: true })
  .extend({ key_id: z.string().nullable().describe("null for the operator's") });
export type KeyHolder = z.output<typeof keyHolder>;

/** A console tab sends this header with `signatureOf` the user that it shows. Another tab may have replaced the cookie. */
export const ACTING_AS = 'slipway-acting-as';

export function signatureOf({ key_id }: Pick<KeyHolder, 'key_id'>): string {
  return key_id ?? 'operator';
}

/** Why a key of this role cannot have these limits, if it cannot. */
export function whyUnfit({ role, models, may_move }: Pick<ApiKey, 'role' | 'models' | 'may_move'>): string | undefined {
  if (models && role !== 'inference')
    return `Only an inference key can be limited to models, since ${role === 'admin' ? 'an' : 'a'} ${role}'s could reach the others by evaluating them.`;
  if (may_move.length === 0 || role === 'developer') return undefined;
  return `Only a developer's key takes may_move. ${role === 'admin' ? "An admin's may move any alias" : 'An inference key only asks models'}.`;
}

export function mayAsk({ models }: KeyLimits, name: string): boolean {
  return models === null || models.includes(name);
}

export function mayMove({ role, may_move }: Pick<KeyHolder, 'role' | 'may_move'>, alias: string): boolean {
  return role === 'admin' || may_move.includes(alias);
}

export function hasExpired({ expires_at }: Pick<KeyLimits, 'expires_at'>): boolean {
  return expires_at !== null && Date.parse(expires_at) <= Date.now();
}
