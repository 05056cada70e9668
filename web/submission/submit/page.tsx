import type { JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { useLocation } from 'wouter-preact';
import { ApiError, type DryRun, type SubmissionInput } from '../../../client/api.js';
import type { Fault } from '../../../domain/support/errors.js';
import { formatterChoice, resolveFormatter } from '../../../domain/inference/formatter.js';
import { api } from '../../api.js';
import { useAction, useLive } from '../../live.js';
import { Card, Loaded, Page, Problem } from '../../parts/basics.js';
import { useQuery } from '../../query.js';
import { CUSTOM, draftOf, faultsOf, requestOf, type Draft } from './draft.js';
import { Field } from './field.js';
import { FORMATTER_FIELD, MODEL_FIELDS, SAMPLING_FIELDS, TEMPLATE_FIELDS, type FieldSpec } from './fields.js';
import { Preview } from './preview.js';
import { pageOf } from '../../text.js';

export function Submit(): JSX.Element {
  const [{ from }] = useQuery();
  const earlier = useLive(from, async () => ({ from, draft: from ? draftOf((await api.get(from)).request) : {} }));
  return (
    <Page title={from ? `Resubmit ${from}` : 'Submit a model'}>
      <Loaded live={earlier}>{(loaded) => <Form key={loaded.from} initial={loaded.draft} />}</Loaded>
    </Page>
  );
}

function Form({ initial }: { initial: Draft }): JSX.Element {
  const [draft, setDraft] = useState(initial);
  const [{ tries, refused = [], checked }, setAnswer] = useState<{
    tries: number;
    refused?: Fault[];
    checked?: DryRun;
  }>({ tries: 0 });
  const { run, isBusy, error } = useAction();
  const [, navigate] = useLocation();
  // Pressing Submit again after a lost answer makes no second submission.
  const idempotencyKey = useMemo(() => crypto.getRandomValues(new Uint32Array(4)).join('-'), [draft]);
  const own = faultsOf(draft);
  useEffect(() => document.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(), [tries]);

  const change = (key: string, value: string): void => {
    // Custom templates begin as the preset that was on show.
    const preset =
      key === 'formatter' &&
      value === CUSTOM &&
      resolveFormatter(formatterChoice.safeParse(draft.formatter).data, true);
    const templates =
      preset && draftOf({ formatter: typeof preset === 'string' ? resolveFormatter('pygmalion', false) : preset });
    setDraft({ ...templates, ...draft, [key]: value });
    setAnswer({ tries });
  };
  const send = (work: (request: SubmissionInput) => Promise<void>): void => {
    if (own.length > 0) return setAnswer({ tries: tries + 1 });
    run(() =>
      work(requestOf(draft)).catch((fault: unknown) => {
        if (fault instanceof ApiError) setAnswer({ tries: tries + 1, refused: fault.faults });
        throw fault;
      }),
    );
  };
  const submit = async (request: SubmissionInput): Promise<void> =>
    navigate(pageOf((await api.submit(request, idempotencyKey)).submission_id));
  const check = async (request: SubmissionInput): Promise<void> =>
    setAnswer({ tries, checked: await api.dryRun(request) });

  const fields = (specs: FieldSpec[]): JSX.Element => (
    <div class="fields">
      {specs.map(({ key, ...spec }) => {
        const isOwn = (fault: Fault): boolean =>
          fault.key === key || (key !== 'formatter' && fault.key.startsWith(`${key}.`));
        const fault = tries > 0 || key in draft ? [...own, ...refused].find(isOwn)?.message : undefined;
        return (
          <Field
            {...spec}
            key={key}
            name={key}
            value={draft[key] ?? ''}
            fault={fault}
            onChange={(value) => change(key, value)}
          />
        );
      })}
    </div>
  );
  return (
    <form noValidate class="stack" onSubmit={(event) => (event.preventDefault(), send(submit))}>
      <div class="columns">
        <div class="stack">
          <Card title="Checkpoint">{fields(MODEL_FIELDS)}</Card>
          <Card title="Sampling">{fields(SAMPLING_FIELDS)}</Card>
        </div>
        <Card title="Prompt">
          {fields([FORMATTER_FIELD, ...(draft.formatter === CUSTOM ? TEMPLATE_FIELDS : [])])}
          <Preview chosen={requestOf(draft).formatter} checked={checked} />
        </Card>
      </div>
      <Problem>{error}</Problem>
      <div class="actions">
        <button class="primary" disabled={isBusy}>
          Submit
        </button>
        <button type="button" disabled={isBusy} onClick={() => send(check)}>
          Check
        </button>
        <span class="muted" role="status">
          {isBusy ? 'Waiting for the answer…' : 'Check inspects the model, and submits nothing.'}
        </span>
      </div>
    </form>
  );
}
