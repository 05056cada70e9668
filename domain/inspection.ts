import type { SourceRef } from './source.js';

/** A source fixed to the content that was inspected. It travels in workflow history: small, and with no secret. */
export interface PinnedSource {
  ref: SourceRef;
  /** The Hub commit, or a digest of the files on disk. */
  revision: string;
  /** Stands for the inodes, sizes and times of files on disk. While it holds they need no second hashing. */
  stamp?: string;
}

/** What a checkpoint's config and headers say about it. */
export interface ModelFacts {
  kind: 'chat' | 'reward' | 'classifier';
  architecture: string;
  num_parameters: number;
  context_length: number;
  /** What the artifact will hold: a ready GGUF keeps its own. */
  quantization: string;
  /** Jinja source. */
  chat_template: string | null;
  bos_token: string | null;
  eos_token: string | null;
}

export interface Inspection {
  source: PinnedSource;
  /** The artifact's name, made from its content: 32 lower-case hex digits. */
  artifact: string;
  model: ModelFacts;
  /** Of the files that the conversion will read. */
  source_bytes: number;
}
