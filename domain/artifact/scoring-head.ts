import { z } from 'zod';

/** Little-endian 32-bit floats, in base64. */
const floats = z.base64();

/** `head.json`: the layers of a reward model or classifier that come after its backbone's pooled hidden state. */
export const scoringHead = z.object({
  layers: z.array(
    z.object({
      /** One row for each output. */
      weight: floats,
      bias: floats.nullable(),
      outputs: z.int().positive(),
      activation: z.enum(['none', 'tanh']),
    }),
  ),
});
export type ScoringHead = z.output<typeof scoringHead>;

export function encodeFloats(values: Float32Array): string {
  return Buffer.from(values.buffer, values.byteOffset, values.byteLength).toString('base64');
}

/** Returns the function from a hidden state to the logits. */
export function compileHead({ layers }: ScoringHead): (hidden: number[]) => number[] {
  const decode = (text: string): Float32Array => new Float32Array(Uint8Array.from(Buffer.from(text, 'base64')).buffer);
  const steps = layers.map(({ outputs, activation, ...layer }) => {
    const weight = decode(layer.weight);
    const bias = layer.bias === null ? undefined : decode(layer.bias);
    return (input: number[]): number[] => {
      if (input.length * outputs !== weight.length) {
        throw new RangeError(`The head takes ${weight.length / outputs} values, and got ${input.length}`);
      }
      return Array.from({ length: outputs }, (_, row) => {
        const sum = input.reduce(
          (total, value, column) => total + value * weight[row * input.length + column]!,
          bias?.[row] ?? 0,
        );
        return activation === 'tanh' ? Math.tanh(sum) : sum;
      });
    };
  });
  return (hidden) => steps.reduce((values, step) => step(values), hidden);
}
