import { z } from 'zod';
import { choice } from './fields.js';

/** An admin may do anything. A developer submits only allowed sources, and controls only their own submissions. `inference` only asks models. */
export const ROLES = ['admin', 'developer', 'inference'] as const;

export const keyRequest = z.strictObject({
  developer_uid: z.string().regex(/^\w[\w.@-]{0,63}$/, 'must be up to 64 letters, digits and . @ _ -'),
  role: choice(ROLES).default('developer'),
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
