import { BATTLE_FILE_TOO_LARGE, MAX_BATTLE_FILE_BYTES } from '../../domain/parsing/limits.js';
import type { Host } from '../support/context.js';
import { rowFile } from '../support/row-file.js';

export function battleFile(host: Host, file: string): ReturnType<typeof rowFile> {
  return rowFile(host, file, { bytes: MAX_BATTLE_FILE_BYTES, fault: BATTLE_FILE_TOO_LARGE });
}
