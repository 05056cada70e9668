import { isAbsolute } from 'node:path';
import { SERVED_BY, type Quantization } from '../../domain/artifact/quantization.js';
import type { SubmissionChanges } from '../../domain/submission/resubmission.js';
import { submissionRequest } from '../../domain/submission/request.js';
import type { LocalCheckpoint } from '../../jobs/upload/index.js';
import type { Context } from '../support/context.js';
import { kindOf } from '../support/model-path.js';
import { oneLine } from '../support/view/text.js';

export const SOURCE_KEYS = ['model_repo', 'base_model'] as const;

export interface LocalFolder {
  path: string;
  checkpoint: LocalCheckpoint;
}

/** What a resubmission keeps, unless it changes it. */
export type Earlier = Partial<Record<'base_model' | 'quantization' | 'repo_name', unknown>>;

export type FoldersOfRequest = Partial<Record<(typeof SOURCE_KEYS)[number], LocalFolder>>;

/** Finds the folders on this machine that requests name. One that several name is read, and announced, once. */
export class LocalFolders {
  private readonly found = new Map<string, LocalFolder>();
  private readonly announced = new Set<string>();

  constructor(private readonly context: Context) {}

  /** If the request leaves the base to an adapter that is here, this settles it, as a local stack would. */
  async of(request: SubmissionChanges, earlier?: Earlier): Promise<FoldersOfRequest> {
    const kept = { ...earlier, ...request };
    const asked = submissionRequest.shape.quantization.parse(kept.quantization ?? undefined);
    const quantization = asked === 'auto' ? undefined : asked;
    const model_repo = this.isHere(request.model_repo)
      ? await this.at(await this.finalModelIn(request.model_repo), quantization)
      : undefined;
    const named = kept.base_model ? undefined : await model_repo?.checkpoint.localBase?.();
    if (named) {
      request.base_model = named;
      this.announce(`adapter_config.json names the base ${named}, so that goes too. To use another, give --base.`);
    }
    // A base is never GGUF, so it is the same files for every quantization.
    return { model_repo, base_model: this.isHere(request.base_model) ? await this.at(request.base_model) : undefined };
  }

  private isHere(path: string | null | undefined): path is string {
    if (!path || !isAbsolute(path)) return false;
    const kind = kindOf(path);
    if (kind === 'folder' || kind === 'file') return true;
    this.announce(
      `${path} ${kind === 'missing' ? 'is not' : 'cannot be read'} on this machine, so it names a path on the server.`,
    );
    return false;
  }

  /** The server gets one model, and so cannot choose among a trainer's. */
  private async finalModelIn(path: string): Promise<string> {
    const { chooseModels } = await import('../../jobs/convert/index.js');
    const { models, notes } = await chooseModels(path, false, this.context.host.env);
    for (const note of notes) this.announce(note);
    return models[0]!.model_repo;
  }

  private async at(path: string, quantization: Quantization = SERVED_BY['llama.cpp'].usual): Promise<LocalFolder> {
    const { chooseFiles } = await import('../../jobs/upload/index.js');
    // Among GGUF files, the quantization chooses.
    const key = `${quantization} ${path}`;
    if (!this.found.has(key)) this.found.set(key, { path, checkpoint: await chooseFiles(path, quantization) });
    return this.found.get(key)!;
  }

  private announce(line: string): void {
    if (!this.announced.has(line)) this.context.terminal.note(oneLine(line));
    this.announced.add(line);
  }
}
