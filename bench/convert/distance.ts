import { deepStrictEqual } from 'node:assert';
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { gguf, GGMLQuantizationType } from '@huggingface/gguf';
import { toFloats } from '../../domain/checkpoint/floats.js';
import { bytesOf, TENSOR_TYPES } from '../../domain/checkpoint/tensor-types.js';
import { tensorsOf } from '../../test/support/gguf-tensors.js';

const { block: BLOCK_WEIGHTS, bytes: BLOCK_BYTES } = TENSOR_TYPES.Q8_0;
const SCALE_BYTES = BLOCK_BYTES - BLOCK_WEIGHTS;
/** The value of every F16, by its bits. */
const SCALES = toFloats(new Uint8Array(Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits).buffer), 'F16');

/**
 * For each matrix in which the Q8_0 file `peer` differs from `base`: how far `ours` is from the peer's, over how far it
 * is from the base's. All its other tensors must be the base's.
 */
export async function relativeDistances(ours: string, peer: string, base: string): Promise<number[]> {
  const [inOurs, inPeer, inBase] = await Promise.all([tensorsOf(ours), tensorsOf(peer), tensorsOf(base)]);
  const [ourMatrix, peerMatrix, baseMatrix] = await Promise.all([matricesOf(ours), matricesOf(peer), matricesOf(base)]);
  const distances: number[] = [];
  for (const [name, tensor] of Object.entries(inBase.tensors)) {
    if (inPeer.tensors[name]!.sha256 === tensor.sha256) {
      deepStrictEqual(inOurs.tensors[name], tensor, name);
      continue;
    }
    const matrix = await ourMatrix(name);
    distances.push(distance(matrix, await peerMatrix(name)) / distance(matrix, await baseMatrix(name)));
  }
  return distances;
}

async function matricesOf(path: string): Promise<(name: string) => Promise<Buffer>> {
  const { tensorInfos, tensorDataOffset } = await gguf(path, { allowLocalFile: true });
  return (name) => {
    const { dtype, shape, offset } = tensorInfos.find((info) => info.name === name)!;
    deepStrictEqual(dtype, GGMLQuantizationType.Q8_0, name);
    const start = Number(tensorDataOffset + offset);
    const end = start + bytesOf('Q8_0', Number(shape[0]! * shape[1]!)) - 1;
    return buffer(createReadStream(path, { start, end, highWaterMark: 2 ** 20 }));
  };
}

/** A block is a scale, and then a signed byte for each weight. */
function distance(a: Buffer, b: Buffer): number {
  const signedA = new Int8Array(a);
  const signedB = new Int8Array(b);
  let squares = 0;
  for (let start = 0; start < a.length; start += BLOCK_BYTES) {
    const scaleA = SCALES[a.readUInt16LE(start)]!;
    const scaleB = SCALES[b.readUInt16LE(start)]!;
    for (let at = start + SCALE_BYTES; at < start + BLOCK_BYTES; at++) {
      const difference = scaleA * signedA[at]! - scaleB * signedB[at]!;
      squares += difference * difference;
    }
  }
  return Math.sqrt(squares);
}
