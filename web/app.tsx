import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Link, Redirect, Route, Switch, useLocation } from 'wouter-preact';
import { ApiError } from '../client/api.js';
import { messageOf } from '../domain/support/errors.js';
import type { Caller } from '../domain/access/keys.js';
import { Session } from './api.js';
import { useAction, useChanges } from './live.js';
import { Arena } from './arena/arena.js';
import { Capacity } from './capacity/capacity.js';
import { Compare } from './arena/compare.js';
import { Leaderboard } from './arena/leaderboard.js';
import { SignIn } from './access/sign-in.js';
import { Submission } from './submission/page.js';
import { Submissions } from './submission/list.js';
import { Submit } from './submission/submit/page.js';
import { Me, Problem } from './parts/basics.js';

const TABS = {
  '/': 'Submissions',
  '/leaderboard': 'Leaderboard',
  '/compare': 'Compare',
  '/arena': 'Arena',
  '/capacity': 'Capacity',
};

export function App(): JSX.Element | null {
  const [state, setState] = useState<{ me?: Caller; problem?: string }>();
  useEffect(() => {
    const signIn = (): void => {
      const link = new URLSearchParams(location.hash.slice(1)).get('link');
      if (link) history.replaceState(null, '', location.pathname);
      (link ? new Session().redeem(link) : new Session().current()).then(
        (me) => setState({ me }),
        (error: unknown) => setState({ problem: link || !(error instanceof ApiError) ? messageOf(error) : undefined }),
      );
    };
    signIn();
    // A link that is pasted into an open tab loads nothing.
    addEventListener('hashchange', signIn);
  }, []);
  if (!state) return null;
  if (!state.me) return <SignIn problem={state.problem} onSignedIn={(me) => setState({ me })} />;
  return <Console me={state.me} onSignedOut={() => setState({})} />;
}

function Console({ me, onSignedOut }: { me: Caller; onSignedOut: () => void }): JSX.Element {
  const isOnline = useChanges(onSignedOut);
  const [path] = useLocation();
  const signOut = useAction();
  const tabs = Object.entries(TABS).filter(([href]) => me.role !== 'inference' || href === '/arena');
  const current = path.startsWith('/submi') ? '/' : path;
  useEffect(() => scrollTo(0, 0), [path]);
  return (
    <Me.Provider value={me}>
      <header>
        <span class="brand">
          <img src="/icon.svg" alt="" width="22" height="22" />
          Slipway
        </span>
        <nav aria-label="Pages">
          {tabs.map(([href, name]) => (
            <Link href={href} aria-current={href === current ? 'page' : undefined}>
              {name}
            </Link>
          ))}
        </nav>
        <span class="who">
          <span class="muted">{me.developer_uid === me.role ? me.role : `${me.developer_uid}, ${me.role}`}</span>
          <button onClick={() => signOut.run(() => new Session().end().then(onSignedOut))}>Sign out</button>
        </span>
      </header>
      <main>
        <Problem>
          {isOnline ? signOut.error : 'The server is not answering, so this may be out of date. Trying again.'}
        </Problem>
        <Switch>
          <Route path="/arena" component={Arena} />
          {me.role === 'inference' ? <Redirect to="/arena" replace /> : null}
          <Route path="/" component={Submissions} />
          <Route path="/submit" component={Submit} />
          <Route path="/submissions/:id">{({ id }) => <Submission key={id} id={id} />}</Route>
          <Route path="/leaderboard" component={Leaderboard} />
          <Route path="/compare" component={Compare} />
          <Route path="/capacity" component={Capacity} />
        </Switch>
      </main>
    </Me.Provider>
  );
}
