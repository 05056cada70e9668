import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { chooseFiles } from '../../jobs/upload/index.js';
import { asEmbedder, makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { disk, OFFLINE, scratchFolder } from './harness.js';

const root = scratchFolder();
const MEAN = { pooling_mode_mean_tokens: true, pooling_mode_cls_token: false };
const embedder = async (pooling: object, more = {}) => asEmbedder(await makeCheckpoint(root), pooling, more);
const inspect = (folder: string, quantization = 'q8_0') => inspectSource(disk(folder), quantization, OFFLINE);

test.each(['q8_0', 'none'])('reads both ways of saving the pooling and the length, for %s', async (quantization) => {
  const older = await embedder(MEAN, { settings: { max_seq_length: 128, do_lower_case: true } });
  expect((await inspect(older, quantization)).model).toMatchObject({
    kind: 'embedding',
    context_length: 128,
    scoring: { pooling: 'mean', embedding: { normalizes: true, lowercases: true, prompt: '' } },
  });

  const newer = await embedder({ pooling_mode: 'lasttoken' }, { modules: [] });
  await patchJson(newer, 'tokenizer_config.json', { model_max_length: 96 });
  await writeFile(
    join(newer, 'config_sentence_transformers.json'),
    JSON.stringify({ prompts: { query: 'q: ' }, default_prompt_name: 'query' }),
  );
  expect((await inspect(newer, quantization)).model).toMatchObject({
    context_length: 96,
    scoring: { pooling: 'last', embedding: { normalizes: false, prompt: 'q: ' } },
  });
});

test('refuses by name what would give other vectors', async () => {
  await expect(inspect(await embedder(MEAN, { modules: ['Dense', 'Normalize'] }))).rejects.toThrow('Dense');
  await expect(inspect(await embedder({ ...MEAN, pooling_mode_max_tokens: true }))).rejects.toThrow('max_tokens');
  await expect(inspect(await embedder({ pooling_mode: 'weightedmean' }))).rejects.toThrow('weightedmean');
  const other = await embedder(MEAN);
  await patchJson(other, 'config.json', { model_type: 'mpnet', architectures: ['MPNetForMaskedLM'] });
  await expect(inspect(other)).rejects.toThrow(/embedding model of type "mpnet"/);
  const bare = await embedder(MEAN);
  await rm(join(bare, '1_Pooling'), { recursive: true });
  await expect(inspect(bare)).rejects.toThrow('no 1_Pooling/config.json');
});

test('an upload takes its files along', async () => {
  const { files } = await chooseFiles(await embedder(MEAN), 'q8_0');
  expect(files.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['modules.json', '1_Pooling/config.json', 'sentence_bert_config.json']),
  );
});
