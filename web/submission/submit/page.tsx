import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { useLocation } from 'wouter-preact';
import type { DryRun, HardwareChoice } from '../../../client/api.js';
import { api } from '../../api.js';
import { textOf, useForm } from '../../forms/form.js';
import type { Draft } from '../../forms/values.js';
import { useLive } from '../../live.js';
import { Card, Loaded, Page, Problem } from '../../parts/basics.js';
import { NoWorker, Waiting } from '../../parts/waiting.js';
import { useQuery } from '../../query.js';
import { FolderUpload } from '../../upload/folder.js';
import { CUSTOM, draftOf, faultsIn, formatterOf, requestOf, SCOPE, templatesToEdit, type Earlier } from './draft.js';
import { modelFields, promptFields, samplingFields, unfitQuantization } from './fields.js';
import { Plan, Preview } from './preview.js';
import { check, submit } from './send.js';

export function Submit(): JSX.Element {
  const [{ from }] = useQuery();
  const live = useLive(from, async () => ({
    earlier: from ? (await api.get(from)).request : {},
    classes: await api.listHardware(),
  }));
  return (
    <Page title={from ? `Resubmit ${from}` : 'Submit a model'}>
      <Loaded live={live}>{(loaded) => <SubmitForm key={from} name={`submit ${from ?? ''}`} {...loaded} />}</Loaded>
    </Page>
  );
}

function SubmitForm({
  name,
  earlier,
  classes,
}: {
  name: string;
  earlier: Earlier;
  classes: HardwareChoice[];
}): JSX.Element {
  const form = useForm({
    name,
    initial: draftOf(earlier),
    fields: (draft) => [...modelFields(draft, classes), ...samplingFields(draft), ...promptFields(draft)],
    check: (draft) => [...faultsIn(draft, earlier), ...unfitQuantization(draft, classes)],
    blamed: 'model_repo',
  });
  const { draft, action } = form;
  const [answer, setAnswer] = useState<{ of: string; found: DryRun }>();
  const isChecking = useRef(false);
  const [, navigate] = useLocation();

  const change = (changes: Draft): void => {
    if (isChecking.current) action.stop();
    form.change({ ...(changes.formatter === CUSTOM && templatesToEdit(draft)), ...changes });
  };
  const onCheck = (): void =>
    form.send(async (sending) => {
      isChecking.current = true;
      setAnswer(undefined);
      setAnswer({ of: textOf(draft), found: await check(requestOf(draft, earlier), sending) });
    });
  const onSubmit = (): void => {
    if (isChecking.current) action.stop();
    form.send(async (sending) => {
      isChecking.current = false;
      const page = await submit(requestOf(draft, earlier), draft[SCOPE], sending);
      if (sending.signal.aborted) return;
      navigate(page);
      form.reset();
    });
  };

  const checked = answer?.of === textOf(draft) ? answer.found : undefined;
  // Enter in a field presses the form's one submit button, so that is Check, which makes nothing.
  return (
    <form noValidate class="stack" onSubmit={(event) => (event.preventDefault(), onCheck())}>
      <div class="columns">
        <div class="stack">
          <Card title="Checkpoint" aside={<FolderUpload onUploaded={(model_repo) => change({ model_repo })} />}>
            {form.show(modelFields(draft, classes), change)}
          </Card>
        </div>
        <div class="stack">
          <Card title="Prompt">
            {form.show(promptFields(draft), change)}
            <Preview chosen={formatterOf(draft)} checked={checked} />
          </Card>
          <Card title="Sampling">{form.show(samplingFields(draft), change)}</Card>
        </div>
      </div>
      <div class="card footer">
        {checked && <Plan checked={checked} />}
        <Problem>{form.problem}</Problem>
        {action.isBusy && <NoWorker />}
        <Waiting action={action}>
          {isChecking.current ? 'Waiting for a worker to inspect the model…' : undefined}
        </Waiting>
        <div class="actions">
          <button type="button" class="primary" aria-disabled={action.isBusy && !isChecking.current} onClick={onSubmit}>
            Submit
          </button>
          <button aria-disabled={action.isBusy}>Check</button>
          <button type="button" onClick={() => (action.stop(), form.reset())}>
            Start again
          </button>
          <span class="muted">Check inspects the model, and submits nothing.</span>
        </div>
      </div>
    </form>
  );
}
