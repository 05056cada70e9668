import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Link } from 'wouter-preact';
import type { Signal, SignalOptions, SignalReceipt, SubmissionRecord } from '../../client/api.js';
import { describeUser, pinOf } from '../../domain/capacity/holders.js';
import { isOpen } from '../../domain/submission/status.js';
import { useMe } from '../access/session.js';
import { useAction } from '../action.js';
import { api } from '../api.js';
import { faultAt } from '../forms/faults.js';
import { Ask } from '../forms/question.js';
import { filled } from '../forms/values.js';
import { Failure } from '../parts/basics.js';
import { Waiting } from '../parts/waiting.js';
import { comparePage } from '../paths.js';
import { Answer, SentSignals } from './sent.js';

export function Actions({ record }: { record: SubmissionRecord }): JSX.Element {
  const { submission_id: id, status, phase, used_by, deployment, profile, safety, sleep, pinned, kind } = record;
  const me = useMe();
  const action = useAction();
  const [receipt, setReceipt] = useState<SignalReceipt>();

  const send = async (signal: Signal, options?: SignalOptions): Promise<void> =>
    setReceipt(await api.signal(id, signal, { ...options, seen: { phase, ...(options?.force && { used_by }) } }));
  /** For what is easily undone. */
  const button = (label: string, work: () => Promise<unknown>): JSX.Element => (
    <button key={label} aria-disabled={action.isBusy} onClick={() => action.run(work)}>
      {label}
    </button>
  );
  const takeDown = (signal: Signal, label: string, loss: string): JSX.Element => {
    const ownPin = describeUser(pinOf(me.developer_uid));
    const mayForce = me.role === 'admin' || used_by.every((user) => user === ownPin);
    const use = `it is in use by ${used_by.join(', ')}`;
    return (
      <Ask
        key={label}
        label={label}
        title={`${label} ${id}?`}
        says={mayForce ? loss : `That cannot be done while ${use}. End that first, or ask an admin.`}
        isDangerous={signal === 'teardown'}
        fields={
          mayForce && used_by.length > 0
            ? [{ key: 'force', label: `Even though ${use}`, kind: 'switch', isConsent: true }]
            : []
        }
        act={
          mayForce
            ? ({ force }) => {
                if (used_by.length > 0 && !force) throw faultAt('force', 'Tick this to go on.');
                return send(signal, { force: used_by.length > 0 });
              }
            : undefined
        }
      />
    );
  };

  const isMeasuring =
    profile?.outcome === null ||
    safety?.outcome === null ||
    Object.values(record.evaluations).some(({ outcome }) => outcome === null);
  const isDeployed = status === 'deployed';
  const own = (me.role === 'admin' || me.developer_uid === record.developer_uid) && [
    status === 'pending' && (
      <Ask
        key="cancel"
        label="Cancel"
        title={`Cancel ${id}?`}
        says={
          deployment === 1
            ? 'The run stops for good. It can only be resubmitted.'
            : 'The redeploy stops, and it is inactive again.'
        }
        act={() => send('cancel')}
      />
    ),
    isDeployed && isMeasuring && (
      <Ask
        key="stop"
        label="Stop measuring"
        title={`Stop measuring ${id}?`}
        says="Its profile, scoring and evaluations stop, and keep what they have found. You can measure it again."
        act={() => send('cancel')}
      />
    ),
    isDeployed && profile?.outcome !== null && button('Profile', () => send('profile')),
    isDeployed && kind === 'chat' && safety?.outcome !== null && button('Score', () => send('score')),
    isDeployed && !sleep && button('Sleep', () => send('sleep')),
    isDeployed && (
      <Ask
        key="scale"
        label="Scale"
        title={`Scale ${id}`}
        yes="Scale"
        initial={{ replicas: String(record.replicas) }}
        fields={[{ key: 'replicas', label: 'Replicas', kind: 'number', isRequired: true }]}
        act={(draft) => send('scale', filled(draft, 'replicas'))}
      />
    ),
    status === 'inactive' && button('Redeploy', () => send('redeploy')),
    isOpen(status) &&
      (pinned ? (
        <Ask
          key="unpin"
          label="Unpin"
          title={`Unpin ${id}?`}
          says={`${me.role === 'admin' ? "Everyone's pins are" : 'Your pin is'} taken off, so it may be retired or put to sleep.`}
          act={() => api.unpin(id)}
        />
      ) : (
        button('Pin', () => api.pin(id))
      )),
    isDeployed &&
      takeDown(
        'deactivate',
        'Deactivate',
        'It stops answering, and gives up its slot. Its artifact stays, so it can be redeployed.',
      ),
    isOpen(status) ? (
      takeDown(
        'teardown',
        'Tear down',
        'Its engine and its artifact are removed for good. Its record and results stay.',
      )
    ) : (
      <Ask
        key="delete"
        label="Delete"
        title={`Delete ${id}?`}
        says="Its record, log, results and answers go for good, and so do the comparisons that it was in."
        isDangerous
        act={() => api.delete(id).then(() => ({ goTo: '/' }))}
      />
    ),
  ];
  return (
    <>
      <div class="actions" role="group" aria-label="Actions">
        <Link class="button" href={`/submit?from=${encodeURIComponent(id)}`}>
          Resubmit
        </Link>
        <Link class="button" href={comparePage(id)}>
          Compare
        </Link>
        {sleep?.state === 'asleep' && button('Wake', () => api.wake(id))}
        {own}
      </div>
      <Waiting action={action} />
      <Failure of={action} />
      <SentSignals record={record} />
      {receipt && <Answer key={receipt.request_id} receipt={receipt} phase={phase} />}
    </>
  );
}
