import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import { ApiError, type KeyHolder } from '../../client/api.js';
import { signatureOf } from '../../domain/access/keys.js';
import { actAs, Session } from '../api.js';
import { forgetAll, keepFor } from '../kept.js';
import { problemText } from '../text.js';

export const Me = createContext<KeyHolder | undefined>(undefined);

export function useMe(): KeyHolder {
  return useContext(Me)!;
}

interface Standing {
  me?: KeyHolder;
  /** Why this is not the user, or not the page, that was expected. */
  notice?: string;
}

interface SessionState {
  /** Undefined until the server has answered. */
  standing?: Standing;
  signedIn: (me: KeyHolder) => void;
  signOut: () => Promise<void>;
}

const ENDED =
  'Your session has ended: it ran out, you signed out in another tab, or the key was revoked or has expired.';
const KEPT = 'What you typed is kept.';

/** Who this tab acts as. All tabs share one cookie, so another may change that at any time. */
export function useSession(): SessionState {
  const [standing, setStanding] = useState<Standing>();

  const enter = (me: KeyHolder, notice?: string): void => {
    let isAsking = false;
    const leave = (now?: KeyHolder): void => {
      if (!now) return setStanding((shown) => (shown?.me ? { notice: `${ENDED} ${KEPT}` } : shown));
      const news = `Another tab has signed in as ${now.developer_uid}, so this one no longer acts as ${me.developer_uid}.`;
      enter(now, signatureOf(now) === signatureOf(me) ? undefined : `${news} ${KEPT}`);
    };
    actAs(me, () => {
      if (isAsking) return;
      isAsking = true;
      new Session().current().then(leave, () => leave());
    });
    keepFor(me.developer_uid, { handOver: notice !== undefined });
    setStanding({ me, notice });
  };

  useEffect(() => {
    const arrive = async (): Promise<void> => {
      const link = new URLSearchParams(location.hash.slice(1)).get('link');
      let notice: string | undefined;
      if (link) {
        history.replaceState(null, '', location.pathname + location.search);
        await new Session().redeem(link).catch((error: unknown) => (notice = problemText(error)));
      }
      try {
        const me = await new Session().current();
        enter(me, notice && `That link no longer works. You are still signed in as ${me.developer_uid}.`);
      } catch (error) {
        setStanding({ notice: notice ?? (error instanceof ApiError ? undefined : problemText(error)) });
      }
    };
    const onArrival = (): void => void arrive().catch(console.error);
    onArrival();
    // A link that is pasted into an open tab loads nothing.
    addEventListener('hashchange', onArrival);
  }, []);

  const signOut = async (): Promise<void> => {
    await new Session().end();
    forgetAll();
    setStanding({});
  };
  return { standing, signedIn: enter, signOut };
}
