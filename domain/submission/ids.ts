const MAX_ID_LENGTH = 32;

/**
 * The id of a repo's Nth submission, in at most 32 characters. `sha256` is the hex digest of the repo as written.
 * Two repos can give one id, so whoever stores it moves on to the next version that is free.
 */
export function submissionId(repo: string, version: number, sha256: string): string {
  const slug = slugOf(repo);
  const whole = `${slug}_v${version}`;
  if (whole.length <= MAX_ID_LENGTH) return whole;
  const tail = `_${BigInt(`0x${sha256}`) % 100_000n}_v${version}`;
  return slug.slice(0, MAX_ID_LENGTH - tail.length) + tail;
}

/** A name that Kubernetes takes for a Service, which must begin with a letter. */
export function serviceName(id: string): string {
  return id.replaceAll('_', '-').replace(/^(?=\d)/, 'm-');
}

function slugOf(repo: string): string {
  const plain = repo.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  // A leading dash would read as a flag.
  return plain.replace(/[^a-z0-9]/gu, '-').replace(/^-+/, '') || 'model';
}
