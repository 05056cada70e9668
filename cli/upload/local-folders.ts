import { isAbsolute } from 'node:path';
import { SERVED_BY, type Quantization } from '../../domain/artifact/quantization.js';
import { labelOf } from '../../domain/checkpoint/source.js';
import type { SubmissionChanges } from '../../domain/submission/resubmission.js';
import { submissionRequest } from '../../domain/submission/request.js';
import type { LocalCheckpoint } from '../../jobs/upload/index.js';
import type { Context } from '../support/context.js';
import { kindOf } from '../support/model-path.js';

export const SOURCE_KEYS = ['model_repo', 'base_model'] as const;

export interface LocalFolder {
  path: string;
  checkpoint: LocalCheckpoint;
}

export type FoldersOfRequest = Partial<Record<(typeof SOURCE_KEYS)[number], LocalFolder>>;

/** Finds the folders on this machine that requests name. One that several name is read, and announced, once. */
export class LocalFolders {
  private readonly found = new Map<string, LocalFolder>();
  private readonly announced = new Set<string>();

  constructor(private readonly context: Context) {}

  /** If the request leaves the base to an adapter that is here, this settles it, as a local stack would. */
  async of(request: SubmissionChanges, earlier?: { base_model?: unknown }): Promise<FoldersOfRequest> {
    const quantization = submissionRequest.shape.quantization.parse(request.quantization ?? undefined);
    const model_repo = await this.at(request.model_repo, quantization);
    const hasBase = Boolean(request.base_model === undefined ? earlier?.base_model : request.base_model);
    const named = hasBase ? undefined : await model_repo?.checkpoint.namedBase?.();
    if (named && named.type !== 'hub') request.base_model = labelOf(named);
    if (named?.type === 'disk') {
      this.announce(`adapter_config.json names the base ${named.path}, so that goes too. To use another, give --base.`);
    }
    return { model_repo, base_model: await this.at(request.base_model, quantization) };
  }

  private async at(
    path: string | null | undefined,
    quantization: Quantization = SERVED_BY['llama.cpp'].usual,
  ): Promise<LocalFolder | undefined> {
    if (!path || !isAbsolute(path)) return undefined;
    if (kindOf(path) === 'missing') {
      this.announce(`${path} is not on this machine, so it names a path on the server.`);
      return undefined;
    }
    const { chooseFiles } = await import('../../jobs/upload/index.js');
    // Among GGUF files, the quantization chooses.
    const key = `${quantization} ${path}`;
    if (!this.found.has(key)) this.found.set(key, { path, checkpoint: await chooseFiles(path, quantization) });
    return this.found.get(key);
  }

  private announce(line: string): void {
    if (!this.announced.has(line)) this.context.terminal.note(line);
    this.announced.add(line);
  }
}
