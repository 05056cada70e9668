import { useEffect, useReducer } from 'preact/hooks';
import { parseJson } from '../domain/parsing/json.js';

const OWNER = 'owner';
const values = new Map<string, unknown>();
const changes = new EventTarget();

/** A browser may refuse storage, or have no room. What is kept then lasts until the page is loaded again. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}

/**
 * State that outlives its page: it stays through Back, a reload and the end of a session, for as long as the tab. A
 * secret is kept in memory alone. `initial` stands for it until it is set, and again once it is set to undefined.
 */
export function useKept<Value>(
  key: string,
  initial: Value,
  { isSecret = false } = {},
): [Value, (change: (value: Value) => Value | undefined) => void] {
  const [, redraw] = useReducer<number, unknown>((count) => count + 1, 0);
  useEffect(() => {
    changes.addEventListener(key, redraw);
    return () => changes.removeEventListener(key, redraw);
  }, [key]);
  const read = (): Value => {
    if (!values.has(key)) values.set(key, parseJson(withStorage((storage) => storage.getItem(key)) ?? ''));
    return (values.get(key) as Value | undefined) ?? initial;
  };
  return [
    read(),
    (change) => {
      const value = change(read());
      values.set(key, value);
      withStorage((storage) => {
        storage.removeItem(key);
        if (value !== undefined && !isSecret) storage.setItem(key, JSON.stringify(value));
      });
      redraw(undefined);
      changes.dispatchEvent(new Event(key));
    },
  ];
}

export function forgetAll(): void {
  values.clear();
  withStorage((storage) => storage.clear());
}

/** Someone else who signs in at this tab finds nothing, unless it is handed over. */
export function keepFor(owner: string, { handOver = false } = {}): void {
  if (!handOver && (withStorage((storage) => storage.getItem(OWNER)) ?? owner) !== owner) forgetAll();
  withStorage((storage) => storage.setItem(OWNER, owner));
}
