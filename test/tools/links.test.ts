import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';

const tracked = execFileSync('git', ['ls-files', ':!test/fixtures', ':!docs/images'], { encoding: 'utf8' })
  .split('\n')
  .filter((file) => existsSync(file));
const pages = tracked.filter((file) => file.endsWith('.md'));
const proseOf = (page: string) => readFileSync(page, 'utf8').replace(/^ *```[^]*?^ *```/gm, '');
const matches = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map((match) => match[1]!);

/** As GitHub makes them. */
function anchorsOf(page: string) {
  return matches(proseOf(page), /^#+ (.+)$/gm).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

it('has no link to a page or a heading that is not there', () => {
  const links = pages.flatMap((page) =>
    matches(proseOf(page), /\]\((?!https?:)([^)]+)\)/g).map((to) => ({ page, to })),
  );
  const broken = links.filter(({ page, to }) => {
    const [path, anchor] = to.split('#');
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(links.length).toBeGreaterThan(100);
  expect(broken).toEqual([]);
});

it('names no page that is not there, in a comment or a message', () => {
  const named = tracked.flatMap((file) =>
    matches(readFileSync(file, 'utf8'), /\b(docs\/[a-z/-]+\.md)/g).map((page) => ({ file, page })),
  );
  expect(named.filter(({ page }) => !existsSync(page))).toEqual([]);
});
