import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { AliasMove, Target } from '../../client/api.js';
import { rollbackTargets, targetsOf, targetsText } from '../../domain/inference/targets.js';
import { api } from '../api.js';
import type { FieldSpec } from '../forms/field.js';
import { Ask, REASON } from '../forms/question.js';
import { filled, listIn, pairsIn, pairsText, type Draft } from '../forms/values.js';
import { idNamed, MODEL_HINT } from '../names.js';
import { Notice } from '../parts/basics.js';
import { rolloutPage } from '../paths.js';
import { sentence } from '../text.js';

export const TARGET: FieldSpec = {
  key: 'submission_id',
  label: 'Model',
  hint: MODEL_HINT,
  kind: 'model',
  isRequired: true,
};

const PACE: FieldSpec[] = [
  { key: 'steps', label: 'Steps', hint: "The operator's", help: 'Percentages of the traffic, such as 5, 25, 50, 100.' },
  { key: 'min_hold', label: 'Shortest step', hint: "The operator's", help: 'Such as 10m.', isWide: false },
  { key: 'max_hold', label: 'Longest step', hint: "The operator's", help: 'Then it is rolled back.', isWide: false },
];

/** The server reads a number from its text, and says what is wrong with one that it cannot. */
const shareIn = (text: string): number => text.replace(/\s*%$/, '') as never;

/** `moves` is newest first. */
export function AliasActions({ moves }: { moves: AliasMove[] }): JSX.Element {
  const last = moves[0]!;
  const { name, number: after, submission_id: incumbent, split } = last;
  const [passedOver, setPassedOver] = useState<{ at: number; why: string[] }>();
  const [earlier] = rollbackTargets(moves.toReversed());
  const now = incumbent ? targetsText(targetsOf(last)) : 'nowhere';
  const options = (draft: Draft): object => ({ ...filled(draft, 'reason'), after });

  const rollOut = async (draft: Draft): Promise<{ goTo: string }> => {
    const steps = listIn(draft.steps).map(shareIn);
    const { rollout_id } = await api.startRollout({
      alias: name,
      incumbent: incumbent!,
      submission_id: await idNamed(draft.submission_id, TARGET.key),
      ...(steps.length > 0 && { steps }),
      ...filled(draft, 'min_hold', 'max_hold', 'reason'),
    });
    return { goTo: rolloutPage(rollout_id) };
  };
  const share = async (draft: Draft): Promise<AliasMove> => {
    const targets: Target[] = [];
    for (const [model, weight] of Object.entries(pairsIn(draft.split!, 'split')))
      targets.push({ submission_id: await idNamed(model, 'split'), weight: shareIn(weight) });
    return api.setAlias(name, targets, options(draft));
  };
  const rollBack = async (draft: Draft): Promise<void> => {
    const { number, passed_over } = await api.rollBackAlias(name, options(draft));
    setPassedOver({ at: number, why: passed_over });
  };
  return (
    <>
      <Notice>
        {passedOver?.at === after &&
          passedOver.why.map((why) => sentence(`The rollback went further back, since ${why}`)).join(' ')}
      </Notice>
      <div class="actions">
        {incumbent && !split && (
          <Ask
            label="Roll out"
            isPrimary
            title={`Roll a model out to ${name}`}
            says={`It takes the traffic from ${incumbent} step by step, and is rolled back if it is worse.`}
            yes="Begin"
            fields={[TARGET, ...PACE, REASON]}
            blamed={TARGET.key}
            act={rollOut}
          />
        )}
        <Ask
          label="Move"
          title={`Move ${name}`}
          says={`All of its traffic moves at once. It now leads to ${now}.`}
          yes="Move"
          fields={[TARGET, REASON]}
          blamed={TARGET.key}
          act={async (draft) => api.setAlias(name, await idNamed(draft.submission_id, TARGET.key), options(draft))}
        />
        <Ask
          label="Split"
          title={`Split the traffic of ${name}`}
          yes="Split"
          initial={{
            split: pairsText(Object.fromEntries(targetsOf(last).map((each) => [each.submission_id, each.weight]))),
          }}
          fields={[
            {
              key: 'split',
              label: 'Shares',
              help: 'A model and its weight on each line, such as acme_v2=10.',
              kind: 'lines',
              isRequired: true,
            },
            REASON,
          ]}
          blamed="split"
          act={share}
        />
        {earlier && (
          <Ask
            label="Roll back"
            title={`Roll ${name} back?`}
            says={`It goes from ${now} back to ${targetsText(earlier)}. If that can never serve again, it goes further back.`}
            fields={[REASON]}
            act={rollBack}
          />
        )}
        {incumbent && (
          <Ask
            label="Remove"
            isDangerous
            title={`Remove ${name}?`}
            says="Requests to it fail from then on. Its history stays, and a rollback brings it back."
            fields={[REASON]}
            act={(draft) => api.removeAlias(name, options(draft))}
          />
        )}
      </div>
    </>
  );
}
