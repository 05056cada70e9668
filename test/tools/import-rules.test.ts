import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { beforeAll, expect, it } from 'vitest';

const FORMS = {
  value: (path: string) => `export { value } from '${path}';`,
  type: (path: string) => `import type { Type } from '${path}'; export type Used = Type;`,
  lazy: (path: string) => `await import('${path}');`,
};

// From, how, to, and the rule that must object.
const CASES: [string, keyof typeof FORMS, string, string?][] = [
  ['cli/a', 'value', 'client/api'],
  ['cli/b', 'lazy', 'worker/main'],
  ['cli/c', 'value', 'worker/main', 'cli-loads-roles-lazily'],
  ['cli/d', 'lazy', 'worker/inner', 'cli-imports'],
  ['cli/e', 'type', 'adapters/store', 'cli-imports'],
  ['domain/a', 'type', 'adapters/store', 'domain-imports'],
  ['domain/b', 'value', 'node:fs', 'no-io'],
  ['adapters/a', 'value', 'node:fs'],
  ['adapters/b', 'value', 'stack/index', 'adapters-imports'],
  ['workflows/a', 'type', 'activities/index'],
  ['workflows/b', 'value', 'activities/index', 'workflows-take-only-types'],
  ['client/temporal', 'value', 'workflows/index', 'client-takes-only-types'],
  ['client/b', 'type', 'workflows/index', 'http-client-knows-no-temporal'],
  ['worker/a', 'value', 'workflows/index', 'worker-imports'],
  ['jobs/a', 'value', 'adapters/store'],
  ['jobs/b', 'value', 'adapters/records/index', 'jobs-imports'],
  ['server/a', 'value', 'test/support', 'server-imports'],
  ['stack/a', 'value', 'stack/b', 'no-cycles'],
  ['stack/b', 'value', 'stack/a', 'no-cycles'],
];

let objections: Map<string, string[]>;

beforeAll(() => {
  const root = mkdtempSync(join(tmpdir(), 'slipway-imports-'));
  const write = (module: string, text: string) => {
    mkdirSync(dirname(join(root, module)), { recursive: true });
    writeFileSync(join(root, `${module}.ts`), text);
  };
  for (const [, , to] of CASES) if (!to.startsWith('node:')) write(to, 'export const value = 1; export type Type = 1;');
  for (const [from, form, to] of CASES) {
    write(from, FORMS[form](to.startsWith('node:') ? to : `./${relative(dirname(from), to)}.js`));
  }
  const args = ['.', '--config', resolve('.dependency-cruiser.cjs'), '--output-type', 'json'];
  const { stdout } = spawnSync(resolve('node_modules/.bin/depcruise'), args, { cwd: root, encoding: 'utf8' });
  rmSync(root, { recursive: true });
  objections = new Map(
    JSON.parse(stdout).modules.map(
      ({ source, dependencies }: { source: string; dependencies: { rules?: { name: string }[] }[] }) => [
        source,
        dependencies.flatMap(({ rules = [] }) => rules.map(({ name }) => name)),
      ],
    ),
  );
});

it.each(CASES)('judges %s with a %s import of %s', (...[from, , , rule]) => {
  expect(objections.get(`${from}.ts`)).toEqual(rule ? [rule] : []);
});
