import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';

const MARK = '// Runs inside workflows: a change here can alter what they schedule, and must still replay.';

it('marks just those modules outside workflows/ that the workflows load', () => {
  const bundle = readFileSync('dist/workflow-bundle.js', 'utf8');
  const loaded = [...bundle.matchAll(/^\/\*\*\*\/ "\.\/dist\/(?!workflows\/)(.+)\.js"/gm)].map(
    ([, name]) => `${name}.ts`,
  );
  // The rules of imports let a workflow take values from nowhere else.
  const marked = readdirSync('domain', { recursive: true, encoding: 'utf8' })
    .map((name) => `domain/${name}`)
    .filter((path) => path.endsWith('.ts') && readFileSync(path, 'utf8').startsWith(MARK));

  expect(loaded).toContain('domain/submission/signals.ts');
  expect(marked.sort(), `The first line of each, and of no other, must be: ${MARK}`).toEqual(loaded.sort());
});
