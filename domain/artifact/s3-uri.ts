import { Refusal } from '../support/errors.js';

/** `prefix` has no slash at either end, and is empty for a whole bucket. */
export interface S3Location {
  bucket: string;
  prefix: string;
}

const BUCKET = /^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/;
/** S3 allows a key 1,024 bytes, and what goes under the prefix needs some. */
const MAX_PREFIX_BYTES = 800;

export function isS3Uri(text: string): boolean {
  return /^s3:\/\//i.test(text);
}

/** As in the AWS CLI, the prefix is taken as it is written, with no percent-decoding. */
export function parseS3Uri(uri: string): S3Location {
  const [bucket = '', ...segments] = uri.slice('s3://'.length).replace(/\/+$/, '').split('/');
  if (uri.split('/')[2]?.includes('@')) {
    throw new Refusal('An s3:// address takes no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.');
  }
  const refusal = (fault: string): Refusal => new Refusal(`${JSON.stringify(uri)} ${fault}. Give s3://bucket/prefix.`);
  if (!BUCKET.test(bucket) || bucket.includes('..')) {
    throw refusal('names no bucket: that takes 3 to 63 lower-case letters, digits, dots and hyphens');
  }
  if (!segments.every(isPlainSegment)) throw refusal('has a part that is empty, "." or "..", or a control character');
  const prefix = segments.join('/');
  if (new TextEncoder().encode(prefix).length > MAX_PREFIX_BYTES) throw refusal('is too long');
  return { bucket, prefix };
}

/** Some servers and proxies resolve `..`, which would lead out of a prefix. */
export function isPlainSegment(segment: string): boolean {
  return !/^\.{0,2}$|[\p{Cc}\p{Cs}\\]/u.test(segment);
}

export function s3UriOf({ bucket, prefix }: S3Location): string {
  return prefix ? `s3://${bucket}/${prefix}` : `s3://${bucket}`;
}

/** What the keys under a prefix begin with. Without the slash, `v1` would take in `v10`. */
export function folderOf(prefix: string): string {
  return prefix ? `${prefix}/` : '';
}
