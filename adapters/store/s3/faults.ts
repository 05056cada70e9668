import { codeOf, messageOf, Outage, Refusal, rootMessageOf } from '../../../domain/support/errors.js';

/** What was being done, for a message. */
export interface Operation {
  /** Such as "read s3://bucket/key". */
  what: string;
  permission: string;
  endpoint: string | undefined;
}

const PASSING = new Set([
  'SlowDown',
  'Throttling',
  'ThrottlingException',
  'RequestTimeout',
  'InternalError',
  'OperationAborted',
  'BadDigest',
  'IncompleteBody',
  'XAmzContentSHA256Mismatch',
  'ConditionalRequestConflict',
]);
const BAD_KEYS = /^(InvalidAccessKeyId|SignatureDoesNotMatch|InvalidToken|ExpiredToken|TokenRefreshRequired)$/;
const BAD_CERTIFICATE = /CERT|UNABLE_TO_VERIFY/;
const WRONG_PLACE = /Redirect|AuthorizationHeaderMalformed|LocationConstraint/;
const SET_KEYS =
  'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (the local stack takes them from `slipway up`, so run that again).';

export function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } } | undefined)?.$metadata?.httpStatusCode;
}

export function nameOf(error: unknown): string {
  return error instanceof Error ? error.name : '';
}

/** An `Outage` for whatever may pass, and else a `Refusal` that says what to do. */
export function faultOf(error: unknown, { what, permission, endpoint }: Operation): Error {
  if (error instanceof Refusal || error instanceof Outage) return error;
  const name = nameOf(error);
  const status = statusOf(error);
  const code = codeOf(error) ?? '';
  const cannot = `Cannot ${what}${endpoint ? ` at ${new URL(endpoint).origin}` : ''}`;
  const isNamed = !/^(Error|Unknown\w*|\d*|SyntaxError)$/.test(name);
  const words = isNamed ? wordsOf(error) : '';
  const said = `HTTP ${status}${isNamed ? `, ${name}` : ''}${words}`;

  if (name === 'CredentialsProviderError') return new Refusal(`${cannot}: found no AWS credentials. ${SET_KEYS}`);
  if (status === undefined && BAD_CERTIFICATE.test(code)) {
    return new Refusal(`${cannot}: ${rootMessageOf(error)}. Set NODE_EXTRA_CA_CERTS to the server's CA certificate.`);
  }
  if (status === undefined || status < 300) {
    const cause = /^UND_ERR_\w+_TIMEOUT$/.test(code) ? 'it stopped answering' : rootMessageOf(error) || code;
    return new Outage(`${cannot}: ${cause.split('\n')[0]}.`);
  }
  if ((status >= 500 && status !== 501 && status !== 507) || status === 408 || status === 429 || PASSING.has(name)) {
    return new Outage(`${cannot}: the server is busy or failing (${said}).`);
  }
  if (BAD_KEYS.test(name))
    return new Refusal(`${cannot}: the credentials were rejected (${name}${words}). ${SET_KEYS}`);
  if (name === 'RequestTimeTooSkewed') return new Refusal(`${cannot}: this machine's clock is wrong. Set it.`);
  if (name === 'NoSuchBucket') return new Refusal(`${cannot}: there is no such bucket. Check its name.`);
  if (status === 507) return new Refusal(`${cannot}: the server is full. Free some space there.`);
  if (name === 'InvalidObjectState') return new Refusal(`${cannot}: it is archived. Restore it first.`);
  if (status === 401 || status === 403) {
    return new Refusal(`${cannot}: permission denied (${said}). Use AWS credentials that have ${permission} there.`);
  }
  const advice = words && !WRONG_PLACE.test(name) ? '' : ' Check AWS_ENDPOINT_URL and AWS_REGION.';
  return new Refusal(`${cannot}: the server refused (${said}).${advice}`);
}

/** The server's own message, quoted. The SDK makes one up for an answer that has none. */
function wordsOf(error: unknown): string {
  const message = messageOf(error).replace(/\s+/g, ' ').trim().slice(0, 400);
  return /^(Unknown\w*)?$/.test(message) || message === nameOf(error) ? '' : `: "${message}"`;
}
