import { describe, expect, it } from 'vitest';
import { labelOf, parseSourceRef, repoNameOf } from '../../domain/checkpoint/source.js';
import { Refusal } from '../../domain/support/errors.js';

describe('a source', () => {
  it.each([
    ['owner/name', { type: 'hub', repo: 'owner/name' }],
    ['owner/name@refs/pr/3', { type: 'hub', repo: 'owner/name', revision: 'refs/pr/3' }],
    ['https://huggingface.co/owner/name/tree/v2?x=1', { type: 'hub', repo: 'owner/name', revision: 'v2' }],
    ['hf.co/owner/name/', { type: 'hub', repo: 'owner/name' }],
    ['/a b/model.gguf', { type: 'disk', path: '/a b/model.gguf' }],
  ])('reads %s', (text, ref) => expect(parseSourceRef(text)).toEqual(ref));

  it.each(['a/b/c', 'a/..', './here', 'a/b@', 'a/b@../x', 'ftp://x/y', 'https://huggingface.co/datasets/a/b', 'a b/c'])(
    'refuses %s',
    (text) => expect(() => parseSourceRef(text)).toThrow(/Give/),
  );
});

describe('an s3:// source', () => {
  it.each([
    ['s3://runs/2026/sft-7/', 's3://runs/2026/sft-7', 'runs/sft-7'],
    ['s3://runs/a/tiny.Q8_0.gguf', 's3://runs/a/tiny.Q8_0.gguf', 'runs/tiny.Q8_0'],
    ['s3://runs/m-00002-of-00003.gguf', 's3://runs/m-00002-of-00003.gguf', 'runs/m'],
    ['s3://runs', 's3://runs', 'runs/runs'],
  ])('%s is named', (text, label, repo) => {
    expect([labelOf(parseSourceRef(text)), repoNameOf(parseSourceRef(text))]).toEqual([label, repo]);
  });

  it.each(['s3://', 's3://Runs/a', 's3://runs/a/../b', 's3://runs/./a', 's3://runs//a', 's3://key:hush@runs/a'])(
    '%s is refused',
    (text) => {
      expect(() => parseSourceRef(text)).toThrow(Refusal);
      expect(() => parseSourceRef(text)).not.toThrow(/hush/);
    },
  );
});
