import type { JSX } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { Link } from 'wouter-preact';
import type { SubmissionRecord } from '../../client/api.js';
import { effectOf, STATUS_SIGNALS, type StatusSignal } from '../../domain/submission/signals.js';
import { api } from '../api.js';
import { useAction } from '../live.js';
import { Me, Problem } from '../parts/basics.js';

const NAMES: Record<StatusSignal, string> = {
  cancel: 'Cancel',
  deactivate: 'Deactivate',
  redeploy: 'Redeploy',
  teardown: 'Tear down',
};

export function Actions({ record }: { record: SubmissionRecord }): JSX.Element {
  const { submission_id: id, status, deployment, profile, safety } = record;
  const me = useContext(Me);
  const { run, isBusy, error } = useAction();
  const [asked, setAsked] = useState<StatusSignal>();

  const situation = {
    status,
    redeploying: deployment > 1,
    measuring: profile?.outcome === null || safety?.outcome === null,
  };
  const mayControl = me.role === 'admin' || me.developer_uid === record.developer_uid;
  const signals = STATUS_SIGNALS.filter(
    (signal) => mayControl && !['unchanged', 'dropped'].includes(effectOf(signal, situation).outcome),
  );
  const losses: Partial<Record<StatusSignal, string>> = {
    cancel:
      status === 'pending' && deployment === 1 ? 'The run stops for good. It can only be resubmitted.' : undefined,
    deactivate: 'It stops answering, and gives up its slot. Its artifact stays, so it can be redeployed.',
    teardown: 'Its engine and its artifact are removed for good. Its record and results stay.',
  };
  const send = (signal: StatusSignal, force = false): void =>
    run(async () => {
      const { outcome, message } = await api.signalAndWait(id, signal, { force });
      if (outcome === 'dropped') throw new Error(message);
    });

  return (
    <>
      <div class="actions">
        <Link class="button" href={`/submit?from=${encodeURIComponent(id)}`}>
          Resubmit
        </Link>
        <Link class="button" href={`/compare?a=${encodeURIComponent(id)}`}>
          Compare
        </Link>
        {signals.map((signal) => (
          <button
            key={signal}
            class={signal === 'teardown' ? 'danger' : ''}
            disabled={isBusy}
            onClick={() => (losses[signal] ? setAsked(signal) : send(signal))}
          >
            {NAMES[signal]}
          </button>
        ))}
      </div>
      <Problem>{error}</Problem>
      {asked && (
        <Confirm
          question={`${NAMES[asked]} ${id}?`}
          loss={losses[asked] ?? ''}
          users={asked === 'cancel' ? [] : record.used_by}
          onAnswer={(answer) => (setAsked(undefined), answer && send(asked, answer.force))}
        />
      )}
    </>
  );
}

interface ConfirmProps {
  question: string;
  loss: string;
  users: string[];
  onAnswer: (answer?: { force: boolean }) => void;
}

function Confirm({ question, loss, users, onAnswer }: ConfirmProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [force, setForce] = useState(false);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      aria-label={question}
      onClose={({ currentTarget }) => onAnswer(currentTarget.returnValue ? { force } : undefined)}
    >
      <h2>{question}</h2>
      <p>{loss}</p>
      {users.length > 0 && (
        <p>
          <label>
            <input type="checkbox" checked={force} onChange={() => setForce(!force)} /> Even though it is in use by{' '}
            {users.join(', ')}
          </label>
        </p>
      )}
      <div class="actions">
        <button onClick={() => dialog.current?.close('')}>Keep it</button>
        <button class="danger" disabled={users.length > 0 && !force} onClick={() => dialog.current?.close('yes')}>
          Yes, go on
        </button>
      </div>
    </dialog>
  );
}
