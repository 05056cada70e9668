import type { JSX } from 'preact';
import type { Finding, RolloutStep } from '../../client/api.js';
import { VERDICT_WORDS } from '../../domain/rollout/text.js';
import { Badge, Card, Noted, Table, type Column } from '../parts/basics.js';
import { counted, figure, percent, span, titled } from '../text.js';

const TONES = { within: 'passed', worse: 'failed', undecided: 'waiting', not_measured: '' };
const VALUES: Record<Finding['metric'], (value: number) => string> = {
  errors: percent,
  latency: (seconds) => `${figure(seconds, 3)} s`,
  feedback: figure,
};

function side(name: 'candidate' | 'incumbent'): Column<Finding> {
  const cell = ({ metric, [name]: { value, count } }: Finding): JSX.Element => (
    <Noted note={counted(count, metric === 'feedback' ? 'response' : 'request')}>
      {value === null ? '–' : VALUES[metric](value)}
    </Noted>
  );
  return [titled(name), cell, 'number wide'];
}

export function Step({ number, step, isOpen }: { number: number; step: RolloutStep; isOpen: boolean }): JSX.Element {
  const { weight, started_at, ended_at, outcome, evidence } = step;
  const held =
    started_at && span(Math.max(0, (ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at)) / 1000);
  const standing = held ? (
    <Badge status={outcome ?? 'running'}>{outcome ? `${outcome} after ${held}` : `held for ${held}`}</Badge>
  ) : (
    <span class="muted">{isOpen ? 'Not begun' : 'Not reached'}</span>
  );
  return (
    <Card title={`Step ${number}: ${weight}%`} aside={standing}>
      {evidence.length > 0 && (
        <Table
          label={`Evidence of step ${number}`}
          rows={evidence}
          keyOf={({ metric }) => metric}
          columns={[
            ['Measure', ({ metric }) => titled(metric)],
            [
              'Verdict',
              ({ verdict, note }) => (
                <Noted note={note}>
                  <Badge status={TONES[verdict]}>{VERDICT_WORDS[verdict]}</Badge>
                </Noted>
              ),
              'name',
            ],
            side('candidate'),
            side('incumbent'),
          ]}
        />
      )}
    </Card>
  );
}
