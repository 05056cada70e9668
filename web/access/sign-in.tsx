import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { ApiError, type KeyHolder } from '../../client/api.js';
import { useAction } from '../action.js';
import { Session } from '../api.js';
import { Page, Problem } from '../parts/basics.js';
import { problemText } from '../text.js';

const WRONG_KEY = 'That key is wrong, has expired or has been revoked.';

export function SignIn({
  problem,
  onSignedIn,
}: {
  problem?: string;
  onSignedIn: (me: KeyHolder) => void;
}): JSX.Element {
  const [key, setKey] = useState('');
  const { run, stop, isBusy, error } = useAction();
  const signIn = async (): Promise<void> => {
    if (!/^[!-~]+$/.test(key.trim())) throw new Error(WRONG_KEY);
    try {
      onSignedIn(await new Session(key.trim()).begin());
    } catch (fault) {
      throw fault instanceof ApiError && fault.status === 401 ? new Error(WRONG_KEY) : fault;
    }
  };
  return (
    <main class="narrow">
      <form class="card stack" onSubmit={(event) => (event.preventDefault(), run(signIn))}>
        <Page title="Sign in to Slipway">
          <label class="field">
            API key
            <input
              type="password"
              autocomplete="current-password"
              required
              value={key}
              onInput={(event) => (stop(), setKey(event.currentTarget.value))}
            />
          </label>
          <Problem>{error === undefined ? problem : problemText(error)}</Problem>
          <button class="primary" disabled={isBusy}>
            Sign in
          </button>
          <p class="muted">
            Or run <code>slipway open</code> in a terminal, which needs no key to be copied.
          </p>
        </Page>
      </form>
    </main>
  );
}
