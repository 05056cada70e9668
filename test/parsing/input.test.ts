import { describe, expect, it } from 'vitest';
import { parseDocumentBytes } from '../../domain/parsing/document.js';
import { submissionRequest } from '../../domain/submission/request.js';
import { validate } from '../../domain/parsing/validate.js';
import { faultsOf } from './faults.js';

describe('a document', () => {
  const read = (text: string | Buffer) => () => parseDocumentBytes(Buffer.from(text), 'the file');

  it('has its syntax errors named by line', () => expect(read('a: 1\nb: 2\na: 3\n')).toThrow(/line 3: .*unique/));
  it('keeps a label that looks like a number as it was typed', () => {
    const text = 'model_repo: a/b\nlabels: {a: 0412, b: 1.10, c: 1234e56, d: 7}\ngeneration_params: {top_p: 0.50}';
    expect(validate(submissionRequest, read(text)(), 'the file')).toMatchObject({
      labels: { a: '0412', b: '1.10', c: '1234e56', d: '7' },
      generation_params: { top_p: 0.5 },
    });
  });
  it('must be text', () => expect(read(Buffer.from('name: caf\xe9\n', 'latin1'))).toThrow(/Save it as UTF-8/));
  it('cannot blow up through aliases', () => {
    const levels = Array.from({ length: 12 }, (_, n) => `k${n + 1}: &k${n + 1} [${Array(9).fill(`*k${n}`).join()}]`);
    expect(read(['k0: &k0 [x]', ...levels].join('\n'))).toThrow(/alias/i);
  });
});

describe('a submission', () => {
  const faults = (request: object) =>
    faultsOf(() => validate(submissionRequest, { model_repo: 'a/b', ...request }, 'it'));

  it('gets a suggestion for a misspelled preset, template or placeholder', () => {
    expect(faults({ formatter: 'chatlm' })).toEqual({ formatter: 'cannot be "chatlm". Did you mean chatml?' });
    const formatter = {
      memory_template: '{memroy}',
      prompt_template: '',
      bot_template: '{bot_name}:',
      user_template: '',
      respons_template: '',
    };
    expect(faults({ formatter })).toEqual({
      'formatter.memory_template': 'has the unknown placeholder {memroy}. Did you mean {memory}?',
      'formatter.bot_template': expect.stringContaining('needs {message}'),
      'formatter.user_template': "needs {message}, or the user's words are left out of the prompt.",
      'formatter.response_template': 'is required',
      'formatter.respons_template': 'unknown key. Did you mean response_template?',
    });
  });

  it('cannot set its own gate', () => expect(faults({ latency_check: { limit: 99 } })).toHaveProperty('latency_check'));
});
