export const DATABASE_URL_HELP =
  'postgres://user:password@host:port/name, with any of @ / ? # % in the password percent-encoded';

/** Whether the text is meant as an address, well-formed or not. Such text may hold a password, and is never printed. */
export function isDatabaseUrl(database: string): boolean {
  return /^\s*postgres(ql)?:|:\/\/|\bpassword=/i.test(database);
}

/** A stray delimiter in a password would move part of it into the host or the name, which messages show. */
export function isPostgresUrl(text: string): boolean {
  if (!/^postgres(ql)?:\/\/[^/?#\s]*([/?][^@#\s]*)?$/.test(text) || !URL.canParse(text)) return false;
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}

/** The database as messages name it: a file's path, or an address without its password and parameters. */
export function databaseName(database: string): string {
  if (!isDatabaseUrl(database)) return database;
  const { username, host, pathname } = new URL(database);
  return `postgres://${username && `${username}@`}${host}${pathname}`;
}
