// A tokenizer's settings lie in several files, which may disagree. These functions choose as transformers does.
import { isJsonObject } from '../../parsing/json.js';
import { CONFIG_FILE, TOKENIZER_CONFIG_FILE } from '../../artifact/manifest.js';
import { parseJsonObject, refuseLfsPointer, type JsonObject } from '../defect.js';
import { tokenizerClassOf } from './class.js';

/** A checkpoint's small files, by name. */
export type SmallFiles = ReadonlyMap<string, Uint8Array>;

export const SPECIAL_TOKENS_FILE = 'special_tokens_map.json';
export const TEMPLATE_FILE = 'chat_template.jinja';
/** Where a processor of transformers 4 kept its template. */
export const OLDER_TEMPLATE_FILE = 'chat_template.json';

export function jsonIn(files: SmallFiles, file: string): JsonObject | undefined {
  const bytes = files.get(file);
  return bytes && parseJsonObject(file, bytes);
}

export function settingsOf(files: SmallFiles): JsonObject {
  const settings = jsonIn(files, TOKENIZER_CONFIG_FILE) ?? {};
  // Settings that list the added tokens replace the older files. Otherwise those have the last word.
  return settings.added_tokens_decoder ? settings : { ...settings, ...jsonIn(files, SPECIAL_TOKENS_FILE) };
}

export function contentOf(token: unknown): string | undefined {
  const content = isJsonObject(token) ? token.content : token;
  return typeof content === 'string' && content ? content : undefined;
}

/** The tokens that have a role, such as `pad_token`. They are a chat template's variables. */
export function namedTokensOf(files: SmallFiles): Record<string, string> {
  const settings = settingsOf(files);
  const { extra_special_tokens: extra } = settings;
  const usual = tokenizerClassOf(jsonIn(files, CONFIG_FILE) ?? {}, settings)?.names;
  const roles = Object.entries({ ...usual, ...settings, ...(isJsonObject(extra) && extra) });
  return Object.fromEntries(
    roles.flatMap(([role, token]) => {
      const content = role.endsWith('_token') && contentOf(token);
      return content ? [[role, content]] : [];
    }),
  );
}

export function chatTemplateOf(files: SmallFiles): string | null {
  const jinja = files.get(TEMPLATE_FILE);
  if (jinja) {
    refuseLfsPointer(TEMPLATE_FILE, jinja);
    // transformers keeps a byte order mark, so the model was trained with it.
    return new TextDecoder('utf-8', { ignoreBOM: true }).decode(jinja) || null;
  }
  const saved = settingsOf(files).chat_template ?? jsonIn(files, OLDER_TEMPLATE_FILE)?.chat_template;
  const several: unknown = Array.isArray(saved)
    ? saved.filter(isJsonObject).find(({ name }) => name === 'default')?.template
    : isJsonObject(saved) && saved.default;
  return contentOf(several) ?? (typeof saved === 'string' && saved ? saved : null);
}

/** What a chat template needs of the facts. */
export function templateFactsOf(files: SmallFiles): {
  chat_template: string | null;
  named_tokens?: Record<string, string>;
} {
  const chat_template = chatTemplateOf(files);
  if (!chat_template) return { chat_template };
  const used = Object.entries(namedTokensOf(files)).filter(([role]) => chat_template.includes(role));
  return { chat_template, ...(/_token\b/.test(chat_template) && { named_tokens: Object.fromEntries(used) }) };
}
