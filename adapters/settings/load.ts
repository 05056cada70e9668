import { closeSync, openSync, readSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { UPLOAD_SCHEME } from '../../domain/checkpoint/source.js';
import { withClusterDefaults } from '../../domain/settings/cluster.js';
import { DATABASE_URL_HELP, isDatabaseUrl, isPostgresUrl } from '../../domain/settings/database-url.js';
import { parseDocumentBytes } from '../../domain/parsing/document.js';
import { codeOf, messageOf, Refusal } from '../../domain/support/errors.js';
import { MAX_DOCUMENT_BYTES } from '../../domain/parsing/limits.js';
import { settingsFile, type SettingsFile } from '../../domain/settings/file.js';
import { validate } from '../../domain/parsing/validate.js';
import { expandTilde, homeOf } from './home.js';

export interface Settings extends Omit<SettingsFile, 'store' | 'database'> {
  home: string;
  /** The file that the settings came from, or would. */
  file: string;
  /** A URI. */
  store: string;
  /** A path, or an address that may hold a password: print only its `databaseName`. */
  database: string;
  /** Whether the file's `allowed_sources` has `upload://`, which is no prefix and is left out of the list here. */
  allows_uploads: boolean;
}

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'it does not exist.',
  EISDIR: 'it is a folder.',
  EACCES: 'this user may not read it.',
};

export function defaultSettingsFile(home: string): string {
  return join(home, 'slipway.yaml');
}

/** Reads `config`, which must exist, or else the home's `slipway.yaml`, which need not. */
export function loadSettings(config?: string, env: NodeJS.ProcessEnv = process.env): Settings {
  const home = homeOf(env);
  const file = config === undefined ? defaultSettingsFile(home) : resolve(config);
  const chosen = validate(
    settingsFile,
    withClusterDefaults(readDocument(file, file === defaultSettingsFile(home))),
    file,
  );
  const pathOf = (path: string | undefined, fallback: string): string =>
    path === undefined ? join(home, fallback) : resolve(dirname(file), expandTilde(path));
  const database = databaseUrlIn(env) ?? chosen.database;
  return {
    ...chosen,
    home,
    file,
    store: chosen.store?.startsWith('s3://') ? chosen.store : pathToFileURL(pathOf(chosen.store, 'store')).href,
    allowed_sources: chosen.allowed_sources
      .filter((prefix) => prefix !== UPLOAD_SCHEME)
      .map((prefix) => (prefix.startsWith('s3://') ? prefix : pathOf(prefix, ''))),
    allows_uploads: chosen.allowed_sources.includes(UPLOAD_SCHEME),
    safety: {
      ...chosen.safety,
      conversations: chosen.safety.conversations && pathOf(chosen.safety.conversations, ''),
      examination: chosen.safety.examination && pathOf(chosen.safety.examination, ''),
    },
    kubernetes: {
      ...chosen.kubernetes,
      kubeconfig: chosen.kubernetes.kubeconfig && pathOf(chosen.kubernetes.kubeconfig, ''),
    },
    database: database && isDatabaseUrl(database) ? database : pathOf(database, 'slipway.db'),
  };
}

function databaseUrlIn(env: NodeJS.ProcessEnv): string | undefined {
  const url = env.SLIPWAY_DATABASE_URL?.trim();
  if (url && !isPostgresUrl(url)) throw new Refusal(`SLIPWAY_DATABASE_URL must be ${DATABASE_URL_HELP}.`);
  return url || undefined;
}

function readDocument(file: string, optional: boolean): unknown {
  let bytes: Buffer;
  try {
    bytes = readStart(file, MAX_DOCUMENT_BYTES + 1);
  } catch (error) {
    if (optional && codeOf(error) === 'ENOENT') return {};
    throw new Refusal(
      `Cannot read the settings file ${file}: ${READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error)}`,
      { cause: error },
    );
  }
  return parseDocumentBytes(bytes, file);
}

/** The file may be a pipe or a device, which has no size to ask for. */
function readStart(file: string, most: number): Buffer {
  const descriptor = openSync(file, 'r');
  try {
    const bytes = Buffer.allocUnsafe(most);
    for (let length = 0; ;) {
      const read = readSync(descriptor, bytes, length, most - length, null);
      length += read;
      if (read === 0 || length === most) return bytes.subarray(0, length);
    }
  } finally {
    closeSync(descriptor);
  }
}
