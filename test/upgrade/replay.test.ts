import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { STATUSES } from '../../domain/submission/status.js';
import { faultsInReplay, HISTORIES } from '../support/histories.js';

const recorded = Object.fromEntries(
  readdirSync(HISTORIES).map((file) => [file, readFileSync(HISTORIES + file, 'utf8')]),
);

it('replays every recorded history', async () => {
  expect(await faultsInReplay(recorded)).toEqual({});
});

it('refuses a history whose stages differ from the code', async () => {
  const changed = recorded['submission-torndown.json']!.replace('"template"', '"quantize"');
  expect(await faultsInReplay({ changed })).toEqual({ changed: expect.stringMatching(/nondeterminism/i) });
});

it('bundles no library but the SDK, since each open run loads its own copy', () => {
  const bundle = readFileSync(new URL('../../dist/workflow-bundle.js', import.meta.url), 'utf8');
  const packages = [...bundle.matchAll(/^\/\*\*\*\/ ".*node_modules\/([^/]+)/gm)].map(([, name]) => name);
  expect(new Set(packages)).toEqual(new Set(['@temporalio', 'nexus-rpc', 'ms', 'long']));
});

it('has a history of each workflow, and of a submission in each status', async () => {
  const typeOf = (text: string) => JSON.parse(text).events[0].workflowExecutionStartedEventAttributes.workflowType.name;
  const workflows = Object.keys(await import('../../workflows/index.js'));
  expect(new Set(Object.values(recorded).map(typeOf))).toEqual(new Set(workflows));
  expect(Object.keys(recorded)).toEqual(expect.arrayContaining(STATUSES.map((status) => `submission-${status}.json`)));
});
