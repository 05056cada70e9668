// Runs inside workflows: a change here can alter what they schedule, and must still replay.

/** Input that can never work. It is never retried, and its message says what to do. */
export class Refusal extends Error {
  override readonly name: string = 'Refusal';
}

/** One thing wrong with a file or request. `key` is a dotted path, or empty for the whole document. */
export interface Fault {
  key: string;
  message: string;
}

/** A malformed file, setting or request, with everything that is wrong with it. */
export class InvalidInput extends Refusal {
  override readonly name = 'InvalidInput';

  constructor(
    readonly subject: string,
    readonly faults: Fault[],
  ) {
    const lines = faults.map(({ key, message }) => `  ${key ? `${key}: ` : ''}${message}`);
    super([`${subject} is not valid:`, ...lines].join('\n'));
  }
}

/** What this caller's role does not allow. */
export class Forbidden extends Refusal {
  override readonly name = 'Forbidden';
}

/** A developer's share of the queue is full. */
export class TooManyPending extends Error {
  override readonly name = 'TooManyPending';
}

/** Something outside is down or busy. The same call may work later. */
export class Outage extends Error {
  override readonly name = 'Outage';
  readonly retryAfterSeconds: number | undefined;

  constructor(message: string, options: { cause?: unknown; retryAfterSeconds?: number } = {}) {
    super(message, { cause: options.cause });
    this.retryAfterSeconds = options.retryAfterSeconds;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The message at the end of the chain of causes, where `fetch` and Temporal keep the useful one. */
export function rootMessageOf(error: unknown): string {
  return error instanceof Error && error.cause instanceof Error ? rootMessageOf(error.cause) : messageOf(error);
}

/** A system error's code, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

/** As the system, SQLite or PostgreSQL says it. */
export function isDiskFull(error: unknown): boolean {
  return ['ENOSPC', 'EDQUOT', 'SQLITE_FULL', '53100'].includes(codeOf(error) ?? '');
}
