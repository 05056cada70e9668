import type { ExampleSet, KeyHolder } from '../../client/api.js';
import type { EvaluationRequest } from '../../domain/evaluation/api.js';
import { optionsOf, SCORERS, type ScorerType } from '../../domain/evaluation/scorer.js';
import { parseJson } from '../../domain/parsing/json.js';
import { faultAt } from '../forms/faults.js';
import type { FieldSpec } from '../forms/field.js';
import { filled, listIn, type Draft } from '../forms/values.js';
import { idNamed, MODEL_HINT } from '../names.js';

const OPTIONS: Record<ReturnType<typeof optionsOf>[number], Omit<FieldSpec, 'key'>> = {
  pattern: { label: 'Pattern', hint: 'The expected answer' },
  tolerance: { label: 'Tolerance', kind: 'number' },
  fields: { label: 'Fields to compare', hint: 'All of them' },
  schema: { label: 'JSON schema', kind: 'lines', isRequired: true },
  model: { label: 'Model that scores', hint: MODEL_HINT, kind: 'model', isRequired: true },
  rubric: { label: 'Rubric', hint: 'What a good reply is', kind: 'lines', isRequired: true },
  service: { label: 'Service', hint: "One of the operator's", isRequired: true },
};

/** One version of a set, as this user names it. */
export function referenceOf({ name, version, developer_uid }: ExampleSet, me: KeyHolder): string {
  return `${developer_uid === me.developer_uid ? '' : `${developer_uid}/`}${name}@${version}`;
}

/** What to evaluate on, and how. */
export function evaluationFields({ scorer }: Draft, sets: string[]): FieldSpec[] {
  return [
    {
      key: 'on',
      label: 'Examples',
      hint: sets.length > 0 ? 'Choose a set' : 'Add a set under Evaluations first',
      kind: sets,
      isRequired: true,
    },
    { key: 'scorer', label: 'Scorer', hint: 'The one that suits the expected answers', kind: SCORERS },
    ...optionsOf(scorer as ScorerType).map((option) => ({ key: `scorer.${option}`, ...OPTIONS[option] })),
    { key: 'temperature', label: 'Temperature', hint: '0', kind: 'number', isWide: false },
    { key: 'max_tokens', label: 'Longest reply', hint: 'In tokens', kind: 'number', isWide: false },
  ];
}

export async function evaluationOf(draft: Draft): Promise<EvaluationRequest> {
  const type = draft.scorer as ScorerType;
  const scorer: Record<string, unknown> = { type };
  for (const option of optionsOf(type)) {
    const key = `scorer.${option}`;
    const text = draft[key];
    if (!text) continue;
    if (option === 'model') scorer.model = await idNamed(text, key);
    else scorer[option] = option === 'fields' ? listIn(text) : option === 'schema' ? parseJson(text) : text;
    if (scorer[option] === undefined) throw faultAt(key, 'is not JSON');
  }
  return { on: draft.on!, ...(type && { scorer: scorer as never }), ...filled(draft, 'temperature', 'max_tokens') };
}
