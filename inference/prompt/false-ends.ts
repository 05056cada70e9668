import { open } from 'node:fs/promises';
import type { Store } from '../../adapters/store/store.js';
import { TOKEN_TYPES } from '../../domain/checkpoint/tokenizer/vocabulary.js';
import type { ModelFacts } from '../../domain/checkpoint/inspection.js';
import { MODEL_FILES } from '../../domain/artifact/manifest.js';
import type { ServedModel, Serving, Tokenize } from '../served.js';

/** Where a GGUF file has the checkpoint's end tokens. A start token that is named like one begins another document. */
const ROLES = ['eos', 'eot', 'eom', 'fim_pad', 'fim_rep', 'fim_sep', 'bos'];

/** By token. The engine knows a few dozen names, and a model has a few of them. */
const verdicts = new WeakMap<ModelFacts, Map<number, Promise<string | undefined>>>();

/** For `CompletionRequest.textPast`. */
export function textPastOf(
  { store }: Serving,
  served: ServedModel,
  tokenize: Tokenize,
): (token: number) => Promise<string | undefined> {
  const { model } = served;
  const judge = async (token: number): Promise<string | undefined> => {
    const usual = model.eos_token ? await tokenize(model.eos_token, false) : [];
    return usual.at(-1) === token ? undefined : textIn(await metadataOf(store, served.artifact), token, served);
  };
  return (token) => {
    const known = verdicts.get(model) ?? new Map<number, Promise<string | undefined>>();
    verdicts.set(model, known);
    // A store that is down must not lose a reply, so the engine's word stands until it is back.
    if (!known.has(token))
      known.set(
        token,
        judge(token).catch(() => void known.delete(token)),
      );
    return known.get(token)!;
  };
}

function textIn(metadata: Record<string, unknown>, token: number, { converter }: ServedModel): string | undefined {
  const value = (key: string): unknown => metadata[`tokenizer.ggml.${key}`];
  if (ROLES.some((role) => Number(value(`${role}_token_id`)) === token)) return undefined;
  const type = (value('token_type') as number[] | undefined)?.[token];
  if (type === TOKEN_TYPES.normal || type === TOKEN_TYPES.userDefined) return (value('tokens') as string[])[token];
  // Other converters list only some of the end tokens, and leave the rest to be known by name.
  return converter === 'slipway' ? '' : undefined;
}

async function metadataOf(store: Store, artifact: string): Promise<Record<string, unknown>> {
  const { parseHeader } = await import('../../application/checkpoint/ready-gguf.js');
  const parse = async (read: (at: number, into: Uint8Array) => Promise<number>): Promise<Record<string, unknown>> => ({
    ...(await parseHeader(MODEL_FILES.gguf, { read })).metadata,
  });
  if (store.readModel) {
    const manifest = (await store.manifest(artifact))!;
    return parse(async (at, into) => (await store.readModel!(manifest, at, into.length)).copy(into));
  }
  const file = await open(new URL(`${store.uri(artifact).replace(/\/$/, '')}/${MODEL_FILES.gguf}`));
  return parse(async (at, into) => (await file.read(into, 0, into.length, at)).bytesRead).finally(() => file.close());
}
