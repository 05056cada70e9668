import type { JSX } from 'preact';
import { givesShares, scorerName } from '../../domain/evaluation/scorer.js';
import { marginText } from '../../domain/evaluation/text.js';
import { api } from '../api.js';
import { Ask } from '../forms/question.js';
import { filled } from '../forms/values.js';
import { useLive } from '../live.js';
import { Card, Loaded } from '../parts/basics.js';
import { evaluationFields, evaluationOf } from './request.js';
import { useSets } from './start.js';

const MARGIN = {
  key: 'margin',
  label: 'Margin',
  hint: '0.05',
  help: "How much lower than the incumbent's a score may be.",
  kind: 'number',
} as const;

export function Requirement({ alias }: { alias: string }): JSX.Element {
  const sets = useSets();
  const live = useLive(alias, () => api.aliasRequirement(alias));
  return (
    <Card title="What it requires">
      <Loaded live={live}>
        {(required) => (
          <>
            <p>
              {required
                ? `It moves only to a model that is shown to score at most ${marginText(required.margin, givesShares(required.scorer!))} below its own, by ${scorerName(required.scorer!)} on ${required.on}. A rollout gets that evidence itself.`
                : 'It requires no score on any examples.'}
            </p>
            <div class="actions">
              {sets && (
                <Ask
                  label={required ? 'Replace' : 'Require a score'}
                  title={`What a model must show before ${alias} moves to it`}
                  yes="Require"
                  fields={(draft) => [...evaluationFields(draft, sets), MARGIN]}
                  act={async (draft) =>
                    api.setAliasRequirement(
                      alias,
                      { ...(await evaluationOf(draft)), ...filled(draft, 'margin') },
                      { seen: required },
                    )
                  }
                />
              )}
              {required && (
                <Ask
                  label="Lift"
                  title={`Lift what ${alias} requires?`}
                  says="It can then move to a model that was never evaluated."
                  act={() => api.setAliasRequirement(alias, null, { seen: required })}
                />
              )}
            </div>
          </>
        )}
      </Loaded>
    </Card>
  );
}
