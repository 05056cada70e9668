import { parseSourceRef, type SourceRef } from '../source.js';

/** What trainers call their folders. Anyone may own these names on the Hub, so `models/llama` is not looked up there. */
const USUAL_FOLDER =
  /^((base[-_]?|local[-_]?|pretrained[-_]?|saved[-_]?|merged[-_]?|hf[-_]?)?models?|base|merged|pretrained|weights|checkpoints?|ckpts?|out|outputs?|results|runs|saves|data|cache|tmp)(\/|$)/i;
const HUB_SNAPSHOT = /models--([\w.-]+?)(?:--([\w.-]+))?(?:[/\\]snapshots[/\\]([0-9a-f]{40}))?[/\\]?$/;
const QUANTIZED_NAME = /((-unsloth)?-bnb-[48]bit|[-_.](gptq|awq|fp8)([-_](int[48]|[48]bit|dynamic))?|-[48]bit)$/i;

/** Undefined for what can only be a relative path, or a path on Windows. */
export function refOfName(name: string): SourceRef | undefined {
  if (USUAL_FOLDER.test(name)) return undefined;
  try {
    return parseSourceRef(name);
  } catch {
    return undefined;
  }
}

/** The repo that a path in the Hub's cache was downloaded from, as `owner/name[@commit]`. */
export function repoOfCachePath(path: string): string | undefined {
  const [, owner, name, commit] = HUB_SNAPSHOT.exec(path) ?? [];
  return owner && [owner, name].filter(Boolean).join('/') + (commit ? `@${commit}` : '');
}

/** The repo that a quantized copy was probably made from, by its config's `_name_or_path` or else by its own name. */
export function originalOf(copy: string, madeFrom?: unknown): string | undefined {
  const own = repoIn(copy);
  const named = typeof madeFrom === 'string' && madeFrom.length < 4096 ? repoIn(madeFrom) : undefined;
  if (named && named !== own && !QUANTIZED_NAME.test(named)) return named;
  const repo = own ?? named;
  // Unsloth, Qwen and others keep the original beside the copy. TheBloke has only copies.
  if (!repo || !QUANTIZED_NAME.test(repo) || repo.startsWith('TheBloke/')) return undefined;
  return repo.replace(QUANTIZED_NAME, '');
}

function repoIn(name: string): string | undefined {
  const ref = refOfName(repoOfCachePath(name) ?? name);
  return ref?.type === 'hub' && ref.repo.includes('/') ? ref.repo : undefined;
}

/** What to do about a base that cannot be used. `guess` is the one to give, where that can be told. */
export function giveBase(guess?: string, opening = 'Give'): string {
  const which = guess ? `: probably --base ${guess}` : ' with --base';
  return `${opening} the unquantized model that it was trained on${which} (or base_model in a submission).`;
}
