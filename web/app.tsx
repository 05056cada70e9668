import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { Link, Redirect, Route, Switch, useLocation } from 'wouter-preact';
import { signatureOf } from '../domain/access/keys.js';
import { Keys } from './access/keys.js';
import { Me, useMe, useSession } from './access/session.js';
import { SignIn } from './access/sign-in.js';
import { useAction } from './action.js';
import { Arena } from './arena/arena.js';
import { Compare } from './arena/compare.js';
import { Leaderboard } from './arena/leaderboard.js';
import { Capacity } from './capacity/capacity.js';
import { Evaluations } from './evaluation/page.js';
import { Questions } from './forms/question.js';
import { Alias } from './inference/alias.js';
import { Aliases } from './inference/aliases.js';
import { useChanges } from './live.js';
import { Empty, Notice, Page, Problem } from './parts/basics.js';
import { nameInAddress } from './paths.js';
import { RolloutPage } from './rollout/page.js';
import { Home } from './submission/home.js';
import { Submission } from './submission/page.js';
import { Submit } from './submission/submit/page.js';
import { problemText } from './text.js';
import { Usage } from './usage/usage.js';

/** Each with the addresses that belong to it. */
const TABS: [href: string, name: string, covers?: RegExp][] = [
  ['/', 'Overview', /^\/($|submi)/],
  ['/aliases', 'Aliases', /^\/(aliases|rollouts)/],
  ['/evaluations', 'Evaluations'],
  ['/compare', 'Compare'],
  ['/leaderboard', 'Leaderboard'],
  ['/arena', 'Arena'],
  ['/capacity', 'Capacity'],
  ['/usage', 'Usage'],
  ['/keys', 'Keys'],
];

export function App(): JSX.Element | null {
  const { standing, signedIn, signOut } = useSession();
  if (!standing) return null;
  const { me, notice } = standing;
  if (!me) return <SignIn problem={notice} onSignedIn={signedIn} />;
  return (
    <Me.Provider key={signatureOf(me)} value={me}>
      <Console notice={notice} signOut={signOut} />
    </Me.Provider>
  );
}

function Console({ notice, signOut }: { notice?: string; signOut: () => Promise<void> }): JSX.Element {
  const { developer_uid, role } = useMe();
  const isOnline = useChanges();
  const [path] = useLocation();
  const leaving = useAction();
  const main = useRef<HTMLElement>(null);
  const landing = useRef<string | undefined>(path);
  useLayoutEffect(() => {
    if (landing.current === path) return;
    landing.current = undefined;
    scrollTo(0, 0);
    // As after a page load, the keyboard goes on from the top of the new page.
    main.current!.focus({ preventScroll: true });
  }, [path]);
  const tabs = TABS.filter(([href]) =>
    role === 'inference' ? href === '/arena' : role === 'admin' || href !== '/keys',
  );
  return (
    <>
      <header>
        <button class="skip" onClick={() => main.current!.focus()}>
          Skip to the page
        </button>
        <span class="brand">
          <img src="/icon.svg" alt="" width="22" height="22" />
          Slipway
        </span>
        <nav aria-label="Pages">
          {tabs.map(([href, name, covers]) => (
            <Link href={href} aria-current={(covers?.test(path) ?? path.startsWith(href)) ? 'page' : undefined}>
              {name}
            </Link>
          ))}
        </nav>
        <span class="who">
          <span class="muted">{developer_uid === role ? role : `${developer_uid}, ${role}`}</span>
          <button onClick={() => leaving.run(signOut)}>Sign out</button>
        </span>
      </header>
      <main ref={main} tabIndex={-1}>
        <Notice>{notice}</Notice>
        <Problem>
          {isOnline
            ? leaving.error !== undefined && problemText(leaving.error)
            : 'The server is not answering, so this may be out of date. Trying again.'}
        </Problem>
        <Questions>
          <Switch>
            <Route path="/arena" component={Arena} />
            {role === 'inference' ? <Redirect to="/arena" replace /> : null}
            <Route path="/" component={Home} />
            <Route path="/submit" component={Submit} />
            <Route path="/submissions">
              <Redirect to={`/${location.search}`} replace />
            </Route>
            <Route path="/submissions/*">{() => <Submission key={path} name={nameInAddress()} />}</Route>
            <Route path="/aliases" component={Aliases} />
            <Route path="/aliases/:name">{() => <Alias key={path} name={nameInAddress()} />}</Route>
            <Route path="/rollouts" component={Aliases} />
            <Route path="/rollouts/:id">{() => <RolloutPage key={path} id={nameInAddress()} />}</Route>
            <Route path="/evaluations" component={Evaluations} />
            <Route path="/leaderboard" component={Leaderboard} />
            <Route path="/compare" component={Compare} />
            <Route path="/capacity" component={Capacity} />
            <Route path="/usage" component={Usage} />
            <Route path="/keys" component={Keys} />
            <Route>
              <Page title="There is no such page">
                <Empty>
                  Check the address, or go to <Link href="/">the first page</Link>.
                </Empty>
              </Page>
            </Route>
          </Switch>
        </Questions>
      </main>
    </>
  );
}
