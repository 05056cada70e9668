import { z } from 'zod';

/** An artifact's one large file, by its format. */
export const MODEL_FILES = { gguf: 'model.gguf', safetensors: 'model.safetensors' } as const;
export const MODEL_FILE_PREFIX = 'model.';
export type ArtifactFormat = keyof typeof MODEL_FILES;
export type ModelFile = (typeof MODEL_FILES)[ArtifactFormat];

export const MANIFEST_FILE = 'manifest.json';
export const CONFIG_FILE = 'config.json';
/** The checkpoint's own tokenizer, which the engine's is verified against. A ready GGUF has none. */
export const TOKENIZER_FILE = 'tokenizer.json';
export const TOKENIZER_CONFIG_FILE = 'tokenizer_config.json';
/** A `ScoringHead`, for an engine that runs only the backbone. */
export const HEAD_FILE = 'head.json';

/** Part of every artifact's name. Raise it whenever the same source would give other bytes. */
export const CONVERTER_VERSION = 1;
/** The same, for an artifact whose source's names or tokenizer files are mended first. Others keep their names. */
export const MENDING_VERSION = 'mended 1';
/** The same, for an artifact that is made from an adapter and its base. */
export const MERGE_VERSION = 'merged 1';

export const artifactPart = z.object({
  /** From 1, in the file's order. */
  number: z.int().positive(),
  size: z.int().positive(),
  sha256: z.string().regex(/^[0-9a-f]{64}$/),
});
export type ArtifactPart = z.infer<typeof artifactPart>;

const origin = z.object({ type: z.string(), model: z.string(), revision: z.string() });

/** Written last and deleted first: an artifact without one does not exist. */
export const artifactManifest = z.object({
  artifact: z.string(),
  format: z.enum(['gguf', 'safetensors']),
  quantization: z.string(),
  converter_version: z.int(),
  /** `model` is the Hub repo or the path that the artifact was first made from. An adapter has a `base`. */
  source: origin.extend({ base: origin.optional() }),
  file: z.enum(Object.values(MODEL_FILES)),
  size: z.int().positive(),
  parts: z.array(artifactPart),
  /** The small files beside the model. */
  side_files: z.array(z.object({ name: z.string(), size: z.int(), sha256: artifactPart.shape.sha256 })),
});
export type ArtifactManifest = z.infer<typeof artifactManifest>;

/** How a file is cut up. Every part but the last has `partSize` bytes. */
export interface PartLayout {
  size: number;
  partSize: number;
}

const MIB = 2 ** 20;
// S3 takes at most 10,000 parts, of at least 5 MiB.
const MAX_PARTS = 10_000;
const MIN_PART_SIZE = 8 * MIB;

export function partLayoutOf(size: number): PartLayout {
  return { size, partSize: Math.max(MIN_PART_SIZE, Math.ceil(size / MAX_PARTS / MIB) * MIB) };
}

export function partCountOf({ size, partSize }: PartLayout): number {
  return Math.ceil(size / partSize);
}

export function partRangeOf({ size, partSize }: PartLayout, number: number): { start: number; size: number } {
  const start = (number - 1) * partSize;
  return { start, size: Math.min(partSize, size - start) };
}
