// What sentence-transformers saves beside a model: how its hidden states become one vector.
import { z } from 'zod';
import { parseJson } from '../parsing/json.js';
import { Defect, parseJsonObject, quoted, understood, type JsonObject } from './defect.js';
import { MODULES_FILE, PROMPTS_FILE, TRANSFORMER_FILE } from './file-names.js';
import type { ClassifierScoring, Pooling } from './inspection.js';

const POOLINGS: Record<string, Pooling> = {
  cls: 'cls',
  cls_token: 'cls',
  mean: 'mean',
  mean_tokens: 'mean',
  lasttoken: 'last',
};

const modules = z.array(z.object({ type: z.string(), path: z.string().regex(/^(\w[\w.-]*)?$/) }));
const pooling = z.looseObject({
  pooling_mode: z.union([z.string(), z.array(z.string())]).optional(),
  include_prompt: z.boolean().default(true),
});
const transformer = z.object({
  max_seq_length: z.int().min(1).nullish(),
  do_lower_case: z.boolean().default(false),
  transformer_task: z.literal('feature-extraction').optional(),
  processing_kwargs: z.strictObject({}).nullish(),
});
const prompts = z.object({
  prompts: z.record(z.string(), z.string().nullable()).nullish(),
  default_prompt_name: z.string().nullish(),
  truncate_dim: z.null().optional(),
});

export interface Embedder {
  scoring: ClassifierScoring;
  /** The length that it was trained to, if its own files say. */
  max_tokens?: number;
}

type Read = (file: string) => Promise<Uint8Array | undefined>;

/** Undefined if it pools nothing, as a cross-encoder does not. */
export async function readEmbedder(read: Read): Promise<Embedder | undefined> {
  const saved = await read(MODULES_FILE);
  if (!saved) return undefined;
  const listed = modules.safeParse(parseJson(new TextDecoder().decode(saved))).data;
  if (!listed)
    throw new Defect(`${MODULES_FILE} is not a list of modules. Save the model again with sentence-transformers.`);
  const names = listed.map(({ type }) => type.split('.').at(-1)!);
  if (!names.includes('Pooling')) return undefined;
  if (!/^Transformer,Pooling(,Normalize)?$/.test(names.join()) || listed[0]!.path) {
    throw new Defect(
      `${MODULES_FILE} lists ${quoted(names)}. Slipway serves a Transformer in the top folder, then Pooling, and perhaps Normalize.`,
    );
  }
  const settingsIn = async <Shape extends z.ZodType>(
    file: string,
    shape: Shape,
  ): Promise<z.output<Shape> & { isThere: boolean }> => {
    const bytes = await read(file);
    return {
      ...(understood(file, shape, bytes ? parseJsonObject(file, bytes) : {}) as object),
      isThere: Boolean(bytes),
    } as never;
  };
  const poolingFile = `${listed[1]!.path}/config.json`;
  const pools = await settingsIn(poolingFile, pooling);
  if (!pools.isThere) throw new Defect(`it has no ${poolingFile}, which ${MODULES_FILE} lists. Copy that folder too.`);
  const { max_seq_length, do_lower_case: lowercases } = await settingsIn(TRANSFORMER_FILE, transformer);
  const named = await settingsIn(PROMPTS_FILE, prompts);
  const prompt = named.prompts?.[named.default_prompt_name ?? ''] ?? '';
  if (prompt && !pools.include_prompt) {
    throw new Defect(`${poolingFile} leaves the default prompt out of the pooling, which the engines cannot do.`);
  }
  const embedding = { normalizes: names.includes('Normalize'), lowercases, prompt };
  const rest = { labels: [], activation: 'none' as const, pad_token_id: null, second_segment_offset: null };
  return {
    scoring: { pooling: poolingOf(poolingFile, pools), ...rest, embedding },
    max_tokens: max_seq_length ?? undefined,
  };
}

/** Newer versions keep the length with the tokenizer. */
export function contextOfEmbedder(
  { max_tokens }: Embedder,
  tokenizerConfig: JsonObject | undefined,
  most: number,
): number {
  return Math.min(most, max_tokens ?? (Number(tokenizerConfig?.model_max_length) || most));
}

function poolingOf(file: string, config: z.output<typeof pooling>): Pooling {
  const flagged = Object.keys(config).flatMap(
    (key) => (config[key] === true && /^pooling_mode_(.+)/.exec(key)?.[1]) || [],
  );
  const modes = [config.pooling_mode ?? flagged].flat();
  const found = modes.length === 1 && Object.hasOwn(POOLINGS, modes[0]!) && POOLINGS[modes[0]!];
  if (found) return found;
  throw new Defect(`${file} pools by ${quoted(modes)}, and the engines pool by one of mean, cls and lasttoken.`);
}
