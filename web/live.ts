import { useEffect, useState } from 'preact/hooks';
import { ApiError } from '../client/api.js';
import { api } from './api.js';
import { problemText } from './text.js';

const POLL_MS = 300;
const RETRY_MS = 2000;
/** For "5 min ago", and the few changes that log nothing. */
const REFRESH_MS = 10_000;

const changes = new EventTarget();
const sleep = (milliseconds: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Has every `useLive` load again. */
export function refresh(): void {
  changes.dispatchEvent(new Event('change'));
}

/** Asks the server whether anything has changed, for every `useLive` at once. Returns whether it answers. */
export function useChanges(): boolean {
  const [isOnline, setOnline] = useState(true);
  useEffect(() => {
    let isOver = false;
    let last: string | undefined;
    let refreshed = Date.now();
    const watch = async (): Promise<void> => {
      for (; !isOver; await sleep(POLL_MS)) {
        if (document.hidden) {
          refreshed = 0;
          continue;
        }
        const revision = await api.revision().catch((error: unknown) => (isRefusal(error) ? last : undefined));
        setOnline(revision !== undefined);
        if (revision !== undefined && (revision !== last || Date.now() - refreshed > REFRESH_MS)) {
          refreshed = Date.now();
          refresh();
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
  /** Always that of the present `key`. It stays through an outage, and goes if the server refuses it. */
  data?: Data;
  error?: string;
}

/**
 * What `load` gives, kept up to date. `key` stands for all that it depends on. With `everyMs` it is loaded at that pace
 * instead, for what changes with no line in a log.
 */
export function useLive<Data>(key: unknown, load: () => Promise<Data>, { everyMs = 0 } = {}): Live<Data> {
  const wanted = JSON.stringify([key]);
  const [live, setLive] = useState<Live<Data> & { of?: string }>({});
  useEffect(() => {
    let isOver = false;
    let isStale = true;
    let data: Data | undefined;
    let wake = (): void => {};
    const onChange = (): void => ((isStale = true), wake());
    const follow = async (): Promise<void> => {
      while (!isOver) {
        const began = performance.now();
        isStale = everyMs > 0;
        try {
          data = await load();
          if (!isOver) setLive({ of: wanted, data });
          await sleep(everyMs || Math.min(performance.now() - began, POLL_MS));
        } catch (error) {
          if (isRefusal(error)) data = undefined;
          else isStale = true;
          if (!isOver) setLive({ of: wanted, data, error: problemText(error) });
          await sleep(isRefusal(error) ? POLL_MS : RETRY_MS);
        }
        if (!isStale || document.hidden) await new Promise<void>((resolve) => (wake = resolve));
      }
    };
    changes.addEventListener('change', onChange);
    follow().catch(console.error);
    return () => {
      isOver = true;
      changes.removeEventListener('change', onChange);
    };
  }, [wanted]);
  return live.of === wanted ? live : {};
}

function isRefusal(error: unknown): boolean {
  return error instanceof ApiError && error.status < 500;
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
