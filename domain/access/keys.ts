import { z } from 'zod';
import { choice } from '../parsing/fields.js';

/** An admin may do anything. A developer submits only allowed sources, and controls only their own submissions. `inference` only asks models. */
export const ROLES = ['admin', 'developer', 'inference'] as const;

/** Whoever has `SLIPWAY_ADMIN_KEY`, or else the key in the home. */
export const OPERATOR: Caller = { developer_uid: 'admin', role: 'admin' };

/** The operator, and Slipway's own actors and owners; the last is a run of battles. */
const OWN_NAMES = /^(admin|slipway|temporal|reconciler|thearena|battles[0-9a-f]{8})$/;

/** A key with such a name would own what they own, or pass for them in a log. Only an admin may share the operator's. */
export function hasReservedName({ developer_uid, role }: Caller): boolean {
  if (developer_uid === OPERATOR.developer_uid && role === OPERATOR.role) return false;
  return OWN_NAMES.test(developer_uid.toLowerCase().replace(/[^a-z0-9]/g, ''));
}

export const keyRequest = z
  .strictObject({
    developer_uid: z
      .string()
      .regex(/^\w[\w.@-]{0,63}$/, { error: 'must be up to 64 letters, digits and . @ _ -', abort: true }),
    role: choice(ROLES).default('developer'),
  })
  .refine((key) => !hasReservedName(key), {
    path: ['developer_uid'],
    error: "is a name that Slipway uses itself. Give the person's or the team's",
  });
export type KeyRequest = z.input<typeof keyRequest>;

export const apiKey = z.object({
  key_id: z.string(),
  developer_uid: z.string(),
  role: z.enum(ROLES),
  created_at: z.iso.datetime(),
  revoked_at: z.iso.datetime().nullable(),
});
export type ApiKey = z.output<typeof apiKey>;

export const newApiKey = apiKey.extend({ api_key: z.string().describe('Shown this once; only its hash is kept') });
export type NewApiKey = z.output<typeof newApiKey>;

export const caller = apiKey.pick({ developer_uid: true, role: true });
export type Caller = z.output<typeof caller>;
