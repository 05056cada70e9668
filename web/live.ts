import { useEffect, useRef, useState } from 'preact/hooks';
import { ApiError } from '../client/api.js';
import { messageOf } from '../domain/support/errors.js';
import { api } from './api.js';

const POLL_MS = 300;
const RETRY_MS = 2000;
/** For "5 min ago", and the few changes that log nothing. */
const REFRESH_MS = 10_000;

const changes = new EventTarget();
const sleep = (milliseconds: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Asks the server whether anything has changed, for every `useLive` at once. Returns whether it answers. */
export function useChanges(onSignedOut: () => void): boolean {
  const [isOnline, setOnline] = useState(true);
  useEffect(() => {
    let isOver = false;
    let last: string | undefined;
    let refreshed = Date.now();
    const watch = async (): Promise<void> => {
      for (; !isOver; await sleep(POLL_MS)) {
        if (document.hidden) continue;
        const revision = await api.revision().catch((error: unknown) => {
          if (error instanceof ApiError && error.status === 401 && !isOver) onSignedOut();
          return undefined;
        });
        setOnline(revision !== undefined);
        if (revision !== undefined && (revision !== last || Date.now() - refreshed > REFRESH_MS)) {
          refreshed = Date.now();
          changes.dispatchEvent(new Event('change'));
        }
        last = revision;
      }
    };
    watch().catch(console.error);
    return () => (isOver = true);
  }, []);
  return isOnline;
}

export interface Live<Data> {
  /** Stays through an error, and while the next `key` loads. */
  data?: Data;
  error?: string;
}

/** What `load` gives, kept up to date. `key` stands for all that it depends on. */
export function useLive<Data>(key: unknown, load: () => Promise<Data>): Live<Data> {
  const [live, setLive] = useState<Live<Data>>({});
  useEffect(() => {
    let isOver = false;
    let isStale = true;
    let wake = (): void => {};
    const onChange = (): void => ((isStale = true), wake());
    const follow = async (): Promise<void> => {
      while (!isOver) {
        const began = performance.now();
        isStale = false;
        try {
          const data = await load();
          if (!isOver) setLive({ data });
          await sleep(Math.min(performance.now() - began, POLL_MS));
        } catch (error) {
          if (!isOver) setLive(({ data }) => ({ data, error: messageOf(error) }));
          isStale ||= !(error instanceof ApiError && error.status < 500);
          await sleep(RETRY_MS);
        }
        if (!isStale) await new Promise<void>((resolve) => (wake = resolve));
      }
    };
    changes.addEventListener('change', onChange);
    follow().catch(console.error);
    return () => {
      isOver = true;
      changes.removeEventListener('change', onChange);
    };
  }, [JSON.stringify(key)]);
  return live;
}

export interface Action {
  /** Does nothing while an earlier one is under way. */
  run: (work: () => Promise<unknown>) => void;
  isBusy: boolean;
  error?: string;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ isBusy: false });
  const isRunning = useRef(false);
  const run: Action['run'] = (work) => {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    const end = (error?: string): void => ((isRunning.current = false), setState({ isBusy: false, error }));
    work().then(
      () => end(),
      (error: unknown) => end(messageOf(error)),
    );
  };
  return { run, ...state };
}

/** The value once it has stopped changing, as when someone types. */
export function useSettled<Value>(value: Value): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 150);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
