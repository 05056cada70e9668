import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Tokenizer } from '@huggingface/tokenizers';
import { describe, expect, test } from 'vitest';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { wordPieceTokenizer } from '../../domain/checkpoint/tokenizer/wordpiece.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { convertFolder, disk, OFFLINE, scratchFolder } from './harness.js';

const scratch = scratchFolder();
const tokenizerIn = (folder: string) => JSON.parse(readFileSync(join(folder, 'tokenizer.json'), 'utf8'));
const inspect = (folder: string) => inspectSource(disk(folder), 'q8_0', OFFLINE);

function keepOnlyVocab(folder: string) {
  const entries = Object.entries<number>(tokenizerIn(folder).model.vocab).sort((a, b) => a[1] - b[1]);
  writeFileSync(join(folder, 'vocab.txt'), entries.map(([token]) => `${token}\n`).join(''));
  rmSync(join(folder, 'tokenizer.json'));
  writeFileSync(join(folder, 'tokenizer_config.json'), '{"tokenizer_class": "BertTokenizer"}');
}

describe('a BERT checkpoint with only vocab.txt', () => {
  test('gives the artifact that it gave with its tokenizer.json', async () => {
    const folder = await makeCheckpoint(scratch, { architecture: 'bert' });
    const tokenizer = tokenizerIn(folder);
    const model = readFileSync(await convertFolder(folder));
    keepOnlyVocab(folder);
    const file = await convertFolder(folder);
    expect(readFileSync(file).equals(model)).toBe(true);
    expect(tokenizerIn(dirname(file))).toEqual(tokenizer);
  });

  test('is another artifact once its vocabulary changes, and is refused with too many tokens', async () => {
    const folder = await makeCheckpoint(scratch, { architecture: 'bert' });
    keepOnlyVocab(folder);
    const { artifact } = await inspect(folder);
    const path = join(folder, 'vocab.txt');
    writeFileSync(path, readFileSync(path, 'utf8').replace('\nship\n', '\nboats\n'));
    expect((await inspect(folder)).artifact).not.toBe(artifact);
    writeFileSync(join(folder, 'added_tokens.json'), '{"<new>": 9000}');
    await expect(inspect(folder)).rejects.toThrow(/<new>.*resize_token_embeddings/);
  });
});

describe('the tokenizer made from vocab.txt', () => {
  const VOCAB = '[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nsail\n##ing\n<s>\n';
  const made = ({ vocab = VOCAB, ...files }: { vocab?: string }) =>
    wordPieceTokenizer({ config: {}, ...files, vocab: Buffer.from(vocab) });
  const listed = { added_tokens_decoder: { 8: { content: 'Keel', normalized: false } } };

  test.each<[string, object, number[]]>([
    ['with no settings', {}, [2, 5, 6, 1, 3]],
    ["with Windows' line ends", { vocab: VOCAB.replaceAll('\n', '\r\n').trimEnd() }, [2, 5, 6, 1, 3]],
    ['with a blank and a repeated line', { vocab: `${VOCAB}\nsail\n` }, [2, 9, 6, 1, 3]],
    ['with a renamed token', { tokenizerConfig: { cls_token: { content: '<s>' } } }, [7, 5, 6, 1, 3]],
    ['with special_tokens_map.json', { specialTokensMap: { unk_token: '<s>' } }, [2, 5, 6, 7, 3]],
    ['with added_tokens.json', { addedTokens: { keel: 8 } }, [2, 5, 6, 8, 3]],
    ['with listed tokens', { tokenizerConfig: listed, specialTokensMap: { cls_token: '<s>' } }, [2, 5, 6, 8, 3]],
  ])('encodes %s', (_, files, ids) => {
    const tokenizer = new Tokenizer(JSON.parse(new TextDecoder().decode(made(files))), {});
    expect(tokenizer.encode('SÁILING Keel').ids).toEqual(ids);
  });

  test.each<[object, RegExp]>([
    [{ tokenizerConfig: { do_lower_case: false } }, /keeps capitals.*uncased/],
    [{ tokenizerConfig: { strip_accents: false } }, /keeps capitals or accents/],
    [{ tokenizerConfig: { never_split: ['a-b'] } }, /never_split/],
    [{ tokenizerConfig: { tokenizer_class: 'BertJapaneseTokenizer' } }, /tokenizer_config\.json.*BertJapanese/],
    [{ config: { tokenizer_class: 'BertJapaneseTokenizer' } }, /^config\.json.*BertJapanese/],
    [{ addedTokens: { keel: 'eight' } }, /added_tokens\.json.*keel/],
    [{ vocab: '' }, /vocab\.txt lacks.*\[UNK\]/],
    [{ vocab: [0xff, 0xfe] }, /not UTF-8/],
    [{ vocab: 'version https://git-lfs.github.com/spec/v1\n' }, /git lfs pull/],
  ])('is refused with %j', (files, says) => {
    expect(() => made(files)).toThrow(says);
  });
});
