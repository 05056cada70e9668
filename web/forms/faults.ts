import { ApiError } from '../../client/api.js';
import { InvalidInput, type Fault } from '../../domain/support/errors.js';
import { problemText } from '../text.js';
import type { FieldSpec } from './field.js';

export function faultAt(key: string, message: string): InvalidInput {
  return new InvalidInput('The form', [{ key, message }]);
}

/** Those that `read` throws. */
export function faultsOf(read: () => unknown): Fault[] {
  try {
    read();
    return [];
  } catch (error) {
    if (error instanceof InvalidInput) return error.faults;
    throw error;
  }
}

/**
 * Gives each fault of `error` the key of its field, or else an empty key. A refusal is a sentence, so it goes to the first
 * field that it names, or else to `blamed`.
 */
export function placed(error: unknown, fields: FieldSpec[], blamed = ''): Fault[] {
  if (error === undefined) return [];
  const faults = error instanceof ApiError || error instanceof InvalidInput ? error.faults : [];
  const worded = (text: string): string =>
    fields
      .filter(({ key }) => nameOf(key).includes('_'))
      .reduce(
        (said, field) => said.replace(mentionOf(field), `“${field.label}”`),
        text.replace(' in generation_params', ''),
      );
  if (faults.length > 0) {
    return faults.map(({ key, message }) => {
      const field = fields.find((each) => each.key === key) ?? fields.find((each) => key.startsWith(`${each.key}.`));
      return { key: field?.key ?? blamed, message: worded(field || !key ? message : `${key}: ${message}`) };
    });
  }
  const message = problemText(error);
  if (!(error instanceof ApiError) || ![403, 422].includes(error.status)) return [{ key: '', message }];
  const [first] = fields
    .map((field) => ({ key: field.key, at: message.search(mentionOf(field)) }))
    .filter(({ key, at }) => at >= 0 && /_|^formatter$/.test(key))
    .sort((a, b) => a.at - b.at);
  return [{ key: first?.key ?? blamed, message: worded(message) }];
}

function nameOf(key: string): string {
  return key.split('.').at(-1)!;
}

/** As a word of its own, and not as part of a path. */
function mentionOf({ key }: FieldSpec): RegExp {
  return new RegExp(`(?<![\\w/.-])${nameOf(key)}(?![\\w/-])`, 'g');
}
