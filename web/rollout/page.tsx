import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { Link, useLocation } from 'wouter-preact';
import type { Rollout } from '../../client/api.js';
import { mayMove } from '../../domain/access/keys.js';
import { isRollingOut, type RolloutSignal } from '../../domain/rollout/status.js';
import { standingText, statusText } from '../../domain/rollout/text.js';
import { useMe } from '../access/session.js';
import { api } from '../api.js';
import { Ask, REASON } from '../forms/question.js';
import { filled } from '../forms/values.js';
import { useLive } from '../live.js';
import { Badge, Figures, Loaded, Page } from '../parts/basics.js';
import { InTemporal, Model } from '../parts/links.js';
import { NoWorker } from '../parts/waiting.js';
import { aliasPage, comparePage, rolloutPage } from '../paths.js';
import { titled, when } from '../text.js';
import { Step } from './step.js';

/** Evidence grows with every request, and writes no line in a log. */
const EVIDENCE_MS = 500;

/** `id` may be an alias, for its newest rollout. */
export function RolloutPage({ id }: { id: string }): JSX.Element {
  const me = useMe();
  const [, navigate] = useLocation();
  const live = useLive(id, () => api.rollout(id), { everyMs: EVIDENCE_MS });
  const own = live.data?.rollout_id ?? id;
  useEffect(() => void (own !== id && navigate(rolloutPage(own), { replace: true })), [own]);
  return (
    <Page title={live.data ? `Rollout to ${live.data.alias}` : id}>
      <Loaded live={live}>
        {(rollout) => {
          const { alias, candidate, incumbent, weight, steps, actor, created_at } = rollout;
          const isOpen = isRollingOut(rollout);
          return (
            <div class="stack">
              {isOpen && mayMove(me, alias) && <Steering rollout={rollout} />}
              {isOpen && <NoWorker />}
              <section class="card" aria-label="Summary">
                <p role="status">
                  <Badge status={rollout.status}>{statusText(rollout)}</Badge> {standingText(rollout)}
                </p>
                <p class="muted">
                  {own}, begun by {actor} on {when(created_at)}. <Link href={aliasPage(alias)}>The alias</Link> ·{' '}
                  <Link href={comparePage(candidate, incumbent)}>Compare the two</Link>{' '}
                  <InTemporal url={rollout.temporal_url} />
                </p>
                <Figures
                  figures={[
                    [`Candidate's traffic${isOpen ? '' : ' at the end'}`, `${weight}%`, <Model id={candidate} />],
                    [
                      `Incumbent's traffic${isOpen ? '' : ' at the end'}`,
                      `${Number((100 - weight).toPrecision(6))}%`,
                      <Model id={incumbent} />,
                    ],
                  ]}
                />
              </section>
              {steps.map((step, at) => (
                <Step key={at} number={at + 1} step={step} isOpen={isOpen} />
              ))}
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Steering({ rollout }: { rollout: Rollout }): JSX.Element {
  const { rollout_id, alias, candidate, incumbent, step, status, weight } = rollout;
  const ask = (signal: RolloutSignal, says: string): JSX.Element => (
    <Ask
      key={signal}
      label={titled(signal)}
      title={`${titled(signal)} the rollout of ${candidate}?`}
      says={says}
      isDangerous={signal === 'abort'}
      fields={[REASON]}
      // An abort means the same at every step, and must not be held up.
      act={(draft) =>
        api.steerRollout(rollout_id, signal, {
          ...filled(draft, 'reason'),
          ...(signal !== 'abort' && { seen: { step, status } }),
        })
      }
    />
  );
  return (
    <div class="actions">
      {status === 'running'
        ? ask('pause', `It stays at ${weight}%. If it is shown to be worse, it is still rolled back.`)
        : ask('resume', `It goes on from ${weight}%.`)}
      {step > 0 && ask('promote', `It gets all the traffic of ${alias} now, without the evidence.`)}
      {ask('abort', `All the traffic of ${alias} goes back to ${incumbent}.`)}
    </div>
  );
}
