import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { gguf, GGMLQuantizationType } from '@huggingface/gguf';
import { bytesOf, type TensorType } from '../../domain/checkpoint/tensor-types.js';

/** A GGUF file's `general.file_type`, and each tensor's type, shape and SHA-256 by its name. */
export async function tensorsOf(path: string) {
  const { metadata, tensorInfos, tensorDataOffset } = await gguf(path, { allowLocalFile: true });
  const tensors: Record<string, { type: string; shape: string; sha256: string }> = {};
  for (const { name, dtype, shape, offset } of tensorInfos) {
    const type = GGMLQuantizationType[dtype] as TensorType;
    const start = Number(tensorDataOffset + offset);
    const end = start + bytesOf(type, Number(shape.reduce((product, size) => product * size))) - 1;
    const hash = createHash('sha256');
    for await (const block of createReadStream(path, { start, end, highWaterMark: 2 ** 20 })) hash.update(block);
    tensors[name] = { type, shape: shape.join().replace(/(,1)+$/, ''), sha256: hash.digest('hex') };
  }
  return { fileType: metadata['general.file_type'], tensors };
}
