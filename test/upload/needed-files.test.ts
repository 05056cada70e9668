import { expect, it } from 'vitest';
import { neededAmong } from '../../domain/checkpoint/needed-files.js';

it("takes a model's own files, its pooling among them, and nothing else of its folder", () => {
  const own = ['config.json', 'model.safetensors', 'vocab.txt', 'modules.json', '1_Pooling/config.json'];
  const others = [
    'train.json',
    'notes.txt',
    'optimizer.pt',
    'old.gguf',
    '._model.safetensors',
    'checkpoint-5/config.json',
  ];
  expect(neededAmong([...own, ...others])).toEqual(own);
  expect(neededAmong(others)).toEqual(['old.gguf']);
  expect(neededAmong(['config.json', 'pytorch_model.bin'])).toEqual([]);
});
