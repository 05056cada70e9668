import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { Refusal } from '../../domain/support/errors.js';
import type { HubAccess } from '../../domain/artifact/convert-job.js';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts a submission's Hub token, so that neither a dump of the database nor a job's spec gives it away. */
export function seal(token: string, env: NodeJS.ProcessEnv): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, keyOf(env), nonce);
  return Buffer.concat([nonce, cipher.update(token), cipher.final(), cipher.getAuthTag()]).toString('base64url');
}

/** The token that the Hub is to be asked with. */
export function openToken(access: HubAccess | undefined, env: NodeJS.ProcessEnv): string | undefined {
  if (access === 'anonymous') return undefined;
  if (!access) return env.HF_TOKEN?.trim() || undefined;
  const key = keyOf(env);
  const bytes = Buffer.from(access.sealed, 'base64url');
  try {
    const cipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES)).setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([cipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), cipher.final()]).toString();
  } catch {
    throw new Refusal('Its Hub token was sealed with another SLIPWAY_SECRET_KEY. Resubmit it with the token.');
  }
}

function keyOf({ SLIPWAY_SECRET_KEY: secret }: NodeJS.ProcessEnv): Buffer {
  if (secret && secret.length >= 24) return createHash('sha256').update(secret).digest();
  throw new Refusal(
    'A Hub token needs SLIPWAY_SECRET_KEY, of 24 characters or more. The operator can add it to kubernetes.secret.',
  );
}
