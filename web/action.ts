import { useEffect, useRef, useState } from 'preact/hooks';
import { refresh } from './live.js';

export interface Action {
  /** Does nothing while an earlier one is under way. `signal` aborts on `stop`, and when the page is left. */
  run: (work: (signal: AbortSignal) => Promise<unknown>) => void;
  /** Stops waiting, and forgets the last error. Whatever the work then gives is dropped. */
  stop: () => void;
  isBusy: boolean;
  error?: unknown;
}

export function useAction(): Action {
  const [state, setState] = useState<Pick<Action, 'isBusy' | 'error'>>({ isBusy: false });
  const running = useRef<AbortController>();
  useEffect(() => () => running.current?.abort(), []);
  const end = (error?: unknown): void => {
    running.current = undefined;
    setState({ isBusy: false, error });
  };
  const run: Action['run'] = (work) => {
    if (running.current) return;
    const own = (running.current = new AbortController());
    setState({ isBusy: true });
    const finish = (error?: unknown): void => {
      if (running.current === own) end(error);
      refresh();
    };
    new Promise((resolve) => resolve(work(own.signal))).then(() => finish(), finish);
  };
  return { run, stop: () => (running.current?.abort(), end()), ...state };
}
