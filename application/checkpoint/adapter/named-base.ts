import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isUnder } from '../../../domain/access/allowed-sources.js';
import { CONFIG_FILE } from '../../../domain/artifact/manifest.js';
import { giveBase, originalOf, refOfName, repoOfCachePath } from '../../../domain/checkpoint/adapter/base-name.js';
import { ADAPTER_CONFIG_FILE } from '../../../domain/checkpoint/adapter/files.js';
import { Defect, quoted, type JsonObject } from '../../../domain/checkpoint/defect.js';
import type { SourceRef } from '../../../domain/checkpoint/source.js';
import { line } from '../../../domain/parsing/fields.js';
import { MAX_PATH } from '../../../domain/parsing/limits.js';
import type { SourceOptions } from '../../../adapters/source/source.js';

/** The base that an adapter's config names. Only an adapter on disk may name a folder or a bucket. */
export function namedBase(adapter: SourceRef, config: JsonObject, { allowed }: SourceOptions): SourceRef {
  const name = nameIn(config);
  if (!name) throw new Defect(`${ADAPTER_CONFIG_FILE} names no base model. ${giveBase()}`);
  const unusable = (why: string): Defect => {
    const advice = giveBase(originalOf(name) ?? repoOfCachePath(name));
    return new Defect(`${ADAPTER_CONFIG_FILE} names ${quoted(name)} as its base, ${why}. ${advice}`);
  };
  const ref = refOfName(name);
  if (adapter.type !== 'disk') {
    if (ref?.type === 'hub') return atTrainedRevision(ref, config);
    throw unusable('and an adapter on the Hub, in a bucket or in an upload may name only a Hub repo');
  }

  // Checked before looking, so that no message tells what exists elsewhere.
  const mayRead = (location: string): boolean => !allowed || isUnder(location, allowed);
  if (ref && ref.type !== 'hub') {
    if (!mayRead(name)) throw unusable('which is outside allowed_sources');
    if (ref.type === 'disk' && !existsSync(ref.path)) throw unusable('a path that does not exist here');
    return ref;
  }
  const [path, other] = placesOf(name, adapter.path).filter((each) => mayRead(each) && hasConfig(each));
  const rival = other ?? (ref?.repo.includes('/') && 'a Hub repo');
  if (path && rival) throw unusable(`which may mean ${path} or ${rival}`);
  if (path) return { type: 'disk', path };
  if (!ref) throw unusable('a path that does not exist here');
  return atTrainedRevision(ref, config);
}

/** The config's `revision` holds for the repo that the config names, unless `base` has its own. */
export function atTrainedRevision(base: SourceRef, config: JsonObject): SourceRef {
  const { revision } = config;
  if (base.type !== 'hub' || base.revision || !revision || base.repo !== nameIn(config)) return base;
  const ref = typeof revision === 'string' && refOfName(`${base.repo}@${revision}`);
  if (ref) return ref;
  throw new Defect(
    `${ADAPTER_CONFIG_FILE} has ${quoted(revision)} as its revision. Give --base ${base.repo}@REVISION.`,
  );
}

function nameIn(config: JsonObject): string | undefined {
  return line(MAX_PATH).safeParse(config.base_model_name_or_path).data;
}

/** A relative path counts from the trainer's working folder, which is usually one of those above the adapter. */
function placesOf(name: string, adapter: string): string[] {
  const places = new Set<string>();
  for (let folder = adapter; folder !== dirname(folder); folder = dirname(folder)) {
    places.add(resolve(dirname(folder), name));
  }
  return [...places];
}

function hasConfig(folder: string): boolean {
  return existsSync(join(folder, CONFIG_FILE));
}
