import { destination, pino, stdTimeFunctions } from 'pino';

/** The worker's and the server's log: JSON lines on stderr, written at once so that a kill loses none. */
export const log = pino(
  {
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
    // The stack alone: an error's other fields may hold a request's headers or a database's address.
    serializers: { err: (error: unknown) => (error instanceof Error ? (error.stack ?? error.message) : String(error)) },
  },
  destination({ fd: 2, sync: true }),
);
