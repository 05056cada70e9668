import type { JSX } from 'preact';
import { useMe } from '../access/session.js';
import { api } from '../api.js';
import type { FieldSpec } from '../forms/field.js';
import { Ask, type Question } from '../forms/question.js';
import { linesIn } from '../forms/values.js';
import { useLive } from '../live.js';
import { idNamed, MODEL_HINT } from '../names.js';
import { comparisonPage } from '../paths.js';
import { evaluationFields, evaluationOf, referenceOf } from './request.js';

const MODELS: FieldSpec[] = [
  {
    key: 'models',
    label: 'Models',
    help: `${MODEL_HINT} on each line. One alone is only evaluated.`,
    kind: 'lines',
    isRequired: true,
  },
  { key: 'baseline', label: 'Baseline', hint: 'None', help: 'The model to beat, such as production.', kind: 'model' },
];

/** Undefined until they are loaded. */
export function useSets(): string[] | undefined {
  const me = useMe();
  return useLive(null, () => api.listExamples()).data?.map((set) => referenceOf(set, me));
}

/** With `models`, it asks only what to evaluate them on. */
export function StartComparison({
  label,
  models,
  isPrimary,
}: {
  label: string;
  models?: string[];
  isPrimary?: boolean;
}): JSX.Element | null {
  const sets = useSets();
  if (!sets) return null;
  const start: NonNullable<Question['act']> = async (draft, { idempotencyKey }) => {
    const request = {
      ...(await evaluationOf(draft)),
      models: models ?? (await Promise.all(linesIn(draft.models).map((name) => idNamed(name, 'models')))),
      ...(draft.baseline?.trim() && { baseline: await idNamed(draft.baseline, 'baseline') }),
    };
    return { goTo: comparisonPage((await api.startComparison(request, idempotencyKey)).comparison_id) };
  };
  return (
    <Ask
      label={label}
      isPrimary={isPrimary}
      title={models ? `Evaluate ${models.join(' and ')}` : 'Evaluate or compare models'}
      says="An inactive model of yours is deployed for this. If it is not the winner, it is deactivated again."
      yes="Begin"
      initial={sets.length === 1 ? { on: sets[0]! } : {}}
      fields={(draft) => [...(models ? [] : MODELS), ...evaluationFields(draft, sets)]}
      act={start}
    />
  );
}
